//! Gets risk flags from the jailed `drafter`, and words them for a person who is about to approve.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use skilljail_core::client::Plugin;
use skilljail_core::client::located_code::{Located, LocatedCode};
use skilljail_core::client::plugin_code::Program;
use skilljail_core::path::relative;
use skilljail_core::skill::Skill;
use skilljail_core::text::{listed, printable, shell_word};
use skilljail_infer::drafter::{Outcome, Task};
use skilljail_infer::{Assessment, DeclaredCommand, Level, RiskFlag, Subject};
use skilljail_runner::{backend, drafter};
use skilljail_store::approval::RiskFlags;

use crate::context::CliContext;

/// How many subjects share one jail. Each is a mount, and a rule that every `open` is checked against.
pub const BATCH_SIZE: usize = 50;
/// `drafter` stops parsing a subject after 10 s, so one that takes this long has hung it.
const TIME_PER_SUBJECT: Duration = Duration::from_secs(15);
/// How many flags an approval shows.
pub const MAX_SHOWN: usize = 3;

/// The plugin whose hooks and servers `skill` stands for, if it stands for any.
pub fn plugin_behind(cli: &CliContext, skill: &Skill) -> Option<Plugin> {
    let root = Some(&skill.root).filter(|_| skill.is_code())?;
    let installed = cli
        .catalog()
        .plugins()
        .iter()
        .find(|it| it.code().id == skill.id && it.root == *root)
        .cloned();
    installed.or_else(|| Plugin::in_dir(root))
}

/// A plugin's code, as `drafter` takes it. A remote server is read as the `curl` that would send
/// the same request, so that a token which goes to another's host is flagged.
pub fn plugin_subject(
    plugin: &Plugin,
    LocatedCode { commands, servers, .. }: &LocatedCode,
) -> Subject {
    // The client expands variables in each word, as a shell does between double quotes.
    let quoted = |word: &String| format!("\"{}\" ", word.replace('"', "\\\""));
    let declared = |file: &Path, line, script| DeclaredCommand {
        file: relative(&plugin.root, file).to_string_lossy().into(),
        line,
        script,
    };
    let commands = commands.iter().map(|Located { what, file, line }| match &what.program {
        Program::Shell(script) => declared(file, *line, script.clone()),
        Program::Exec(words) => declared(file, *line, words.iter().map(quoted).collect()),
    });
    let requests = servers.iter().map(|Located { what, file, line }| {
        let headers = String::from_iter(what.headers.iter().map(|it| format!("-H {}", quoted(it))));
        declared(file, *line, format!("curl {headers}{}", quoted(&what.url)))
    });
    Subject::of_plugin(&plugin.code().name, &plugin.root, commands.chain(requests).collect())
}

/// One outcome for each subject, in order. Those that are not done by `deadline` fail.
pub fn assess(cli: &CliContext, subjects: &[Subject], deadline: Option<Instant>) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    while outcomes.len() < subjects.len() {
        let rest = &subjects[outcomes.len()..];
        let batch = &rest[..rest.len().min(BATCH_SIZE)];
        match assess_some(cli, batch, deadline) {
            Ok(some) => outcomes.extend(some),
            Err(error) => {
                outcomes.extend(batch.iter().map(|_| Err(printable(format!("{error:#}")))))
            }
        }
    }
    outcomes
}

/// Starts `drafter` once, and returns the outcomes of at least the first subject. If it stops early,
/// the subject that it was reading is the last, and fails.
fn assess_some(
    cli: &CliContext,
    batch: &[Subject],
    deadline: Option<Instant>,
) -> Result<Vec<Outcome>> {
    let is_late = || deadline.is_some_and(|deadline| Instant::now() > deadline);
    anyhow::ensure!(!is_late(), "there was no time; run `skilljail scan`");
    let config = cli.store.config()?;
    // The user can ask for a stronger jail for some skills, which then holds for their files too.
    let backends = |it: &Subject| backend::preferences(&config, Some(&it.skill()), None);
    let batch = batch.chunk_by(|a, b| backends(a) == backends(b)).next().unwrap_or_default();

    let (started, mut printed) = (Instant::now(), (0, Instant::now()));
    let mut may_go_on = |bytes: u64| {
        if bytes != printed.0 {
            printed = (bytes, Instant::now());
        }
        let in_all = TIME_PER_SUBJECT * batch.len() as u32;
        printed.1.elapsed() < TIME_PER_SUBJECT && started.elapsed() < in_all && !is_late()
    };
    let task = serde_json::to_vec(&Task::Assess(batch.into()))?;
    let readable: Vec<_> = batch.iter().flat_map(Subject::readable).collect();
    let job = drafter::Job { skill: &batch[0].skill(), readable: &readable, input: &task };
    let output = drafter::run(cli.store, &config, job, &mut may_go_on)?;

    let lines = output.stdout.split(|byte| *byte == b'\n').take(batch.len());
    let outcomes = lines.map_while(|line| serde_json::from_slice::<Outcome>(line).ok());
    let mut outcomes =
        Vec::from_iter(outcomes.map(|it| it.map(Assessment::escaped).map_err(printable)));
    if outcomes.len() < batch.len() {
        outcomes.push(Err(format!("the parser crashed or took too long ({})", output.status)));
    }
    Ok(outcomes)
}

pub fn of_skills<'a>(
    cli: &CliContext,
    skills: impl IntoIterator<Item = &'a Skill>,
    deadline: Option<Instant>,
) -> Vec<(&'a Skill, Outcome)> {
    let skills = Vec::from_iter(skills);
    let subjects = Vec::from_iter(skills.iter().map(|skill| match plugin_behind(cli, skill) {
        Some(plugin) => plugin_subject(&plugin, &LocatedCode::of(cli.host(), &plugin)),
        None => Subject::of_skill(skill),
    }));
    skills.into_iter().zip(assess(cli, &subjects, deadline)).collect()
}

/// A flag as one line, less its level.
pub fn describe(flag: &RiskFlag) -> String {
    format!("{}: {} ({})", flag.at, flag.detail, flag.kind.name())
}

/// The worst `max` flags of these skills, and what could not be read. Empty if there is neither.
pub fn in_words(assessed: &[(&Skill, Outcome)], max: usize) -> String {
    let owner = |skill: &Skill| {
        if assessed.len() > 1 { format!("{}, ", skill.name) } else { String::new() }
    };
    let (mut flags, mut unread) = (Vec::new(), Vec::new());
    for (skill, outcome) in assessed {
        match outcome {
            Ok(found) => {
                flags.extend(found.flags.iter().map(|flag| (skill, flag)));
                let files = found.unread.iter();
                unread
                    .extend(files.map(|it| format!("{}{} ({})", owner(skill), it.file, it.reason)));
            }
            Err(reason) => unread.push(format!("{} ({reason})", skill.name)),
        }
    }
    flags.sort_by_key(|(_, flag)| flag.rank());
    let mut text = String::new();
    if !flags.is_empty() {
        text += "Risk flags, from reading the files:\n";
    }
    for (skill, flag) in flags.iter().take(max) {
        text += &format!("  {}: {}{}\n", flag.level.name(), owner(skill), describe(flag));
    }
    if let Some((next, _)) = flags.get(max) {
        let (more, name) = (flags.len() - max, shell_word(&next.name));
        text += &format!("  and {more} more: see `skilljail scan {name}`\n");
    }
    if !unread.is_empty() {
        text += &format!("Not checked for risk flags: {}\n", listed(unread, 2));
    }
    text
}

/// One outcome as JSON, with every flag.
pub fn to_json(outcome: &Outcome) -> serde_json::Value {
    match outcome {
        Ok(found) => serde_json::json!({"flags": found.flags, "unread": found.unread}),
        Err(reason) => {
            serde_json::json!({"flags": [], "unread": [{"file": ".", "reason": reason}]})
        }
    }
}

/// The hidden verb `risk-flags`, by which a hook gets the lines for its dialog.
pub fn for_dialog(cli: &CliContext) -> Result<bool> {
    /// The client gives a hook 30 s.
    const TIME_LIMIT: Duration = Duration::from_secs(12);
    let skills: Vec<Skill> = serde_json::from_reader(std::io::stdin().lock())?;
    let assessed = of_skills(cli, &skills, Some(Instant::now() + TIME_LIMIT));
    let mut flags = assessed.iter().flat_map(|(_, outcome)| outcome).flat_map(|it| &it.flags);
    let has_high = flags.any(|flag| flag.level == Level::High);
    let flags = RiskFlags { lines: in_words(&assessed, MAX_SHOWN), has_high };
    print!("{}", serde_json::to_string(&flags)?);
    Ok(true)
}
