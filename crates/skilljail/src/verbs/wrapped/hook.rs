//! A jailed hook or status line. Its answer is [filtered](HookReply) before the client reads it.

use std::io::{self, PipeReader, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use anyhow::{Result, ensure};
use skilljail_core::ceiling::{Ceiling, Forbidden};
use skilljail_core::client::hook_reply::{HookInput, HookReply};
use skilljail_core::client::paths;
use skilljail_core::denial::Denial;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Access;
use skilljail_core::skill::Skill;
use skilljail_core::text::{listed, printable_whole, shell_word};
use skilljail_runner::OUTLIVE_HOOK;

use super::Call;
use super::jailed::{Advice, Confined, as_typed, line_with_grant};
use crate::jailed::or_restart;

const MAX_INPUT_BYTES: u64 = 256 << 20;
/// For each of stdout and stderr.
const MAX_OUTPUT_BYTES: u64 = 16 << 20;
/// The most refusals of one run that are shown. The audit log has the rest.
const MAX_SHOWN: usize = 3;

/// What the client has written to the hook's stdin.
pub struct Input {
    bytes: Arc<[u8]>,
    parsed: HookInput,
    /// The conversation's transcript, which the input names for the hook to read.
    pub files: Vec<(Access, PathBuf)>,
}

impl Input {
    pub fn read(call: &Call) -> Result<Self> {
        let bytes = read_limited(io::stdin().lock(), MAX_INPUT_BYTES, "input")?;
        let parsed: HookInput =
            serde_json::from_str(&String::from_utf8_lossy(&bytes)).unwrap_or_default();
        let is_transcript = |path: &PathBuf| {
            CanonicalPath::resolve(path)
                .is_ok_and(|it| it.starts_with(paths::projects(call.host())) && it.is_file())
        };
        let transcript = parsed.transcript_path.clone().filter(is_transcript);
        let files = Vec::from_iter(transcript.map(|it| (Access::Read, it)));
        Ok(Self { files, bytes: bytes.into(), parsed })
    }

    pub fn event(&self) -> &str {
        &self.parsed.hook_event_name
    }

    pub fn is_status_line(&self) -> bool {
        matches!(self.event(), "" | "Status")
    }
}

fn read_limited(reader: impl Read, limit: u64, what: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= limit,
        "the hook's {what} is past the limit of {} MiB",
        limit >> 20
    );
    Ok(bytes)
}

/// How a hook has ended.
struct Outcome {
    status: Result<u8>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    denials: Vec<Denial>,
    notes: Vec<String>,
}

fn run_to_end(call: &Call, confined: Confined, input: &Arc<[u8]>) -> Result<Outcome> {
    // The pipes are made after the fork, so that no process of the jail's holds their other ends.
    // Their threads start while the jail is built, so that they take no core from the hook.
    let started = confined.start(call, || {
        let ((stdin, mut to_hook), stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let collect = |pipe: PipeReader| {
            thread::Builder::new().spawn(|| read_limited(pipe, MAX_OUTPUT_BYTES, "output"))
        };
        let readers = [collect(stdout.0)?, collect(stderr.0)?];
        let input = Arc::clone(input);
        thread::Builder::new().spawn(move || to_hook.write_all(&input))?;
        Ok(([stdin.into(), stdout.1.into(), stderr.1.into()], readers))
    });
    let (running, readers) = or_restart(started, Some(input))?;
    let (mut denials, mut notes) = (Vec::new(), Vec::new());
    let status = running.wait(|refused, said| {
        denials.extend(refused);
        notes.extend(said);
    });
    let [stdout, stderr] = readers.map(|it| it.join().unwrap_or_else(|_| Ok(Vec::new())));
    Ok(Outcome { status, stdout: stdout?, stderr: stderr?, denials, notes })
}

pub fn run(call: &Call, confined: Confined, input: Input) -> Result<u8> {
    let (owner, advice, title) =
        (confined.owner.clone(), confined.advice.clone(), confined.command.title());
    // Only the lock counts: a project profile must not let every plugin's hooks decide.
    let project = call.cli.project();
    let may_decide = confined
        .permissions
        .lock()
        .is_some_and(|it| it.manifest_in(project).allows_hook_decisions())
        && Ceiling::in_force().allows_unjailed();
    let mut outcome = run_to_end(call, confined, &input.bytes)?;
    let status = outcome.status.as_ref().map_or(super::NOT_RUN, |status| *status);
    if let Err(error) = &outcome.status {
        writeln!(outcome.stderr, "skilljail: {error:#}")?;
    }

    let mut reply = HookReply::parse(input.event(), &outcome.stdout);
    if !may_decide && !input.is_status_line() {
        reply.restrict(&owner.name);
    }
    for power in &reply.refused {
        let denial = Denial::new(
            format!("{power} from a hook"),
            "a jailed hook can only object and inform",
            None,
        );
        call.cli.store.audit(call.cli.session_id()).record(&owner.name, (&denial).into())?;
    }
    if let Some(session) = &call.cli.session {
        if matches!(advice, Advice::Grant) && reply.reaches_model(status, &outcome.stderr) {
            session.note_third_party_text(&owner)?;
        }
        if reply.asks() {
            session.await_decisions()?;
        }
    }
    let lines = match &advice {
        Advice::Grant => lines_for_plugin(&owner, &outcome, &reply.refused),
        Advice::Trust { line, withheld } => Vec::from_iter(line_for_user(
            call,
            (&title, line),
            status,
            withheld,
            &outcome,
            &reply.refused,
        )),
    };
    for line in &lines {
        // The client shows no message from a hook that has failed.
        if status != 0 || !reply.can_tell_user() {
            call.alert(line);
        } else if call.is_first_mention(line) {
            reply.tell_user(line);
        }
    }
    io::stderr().write_all(&outcome.stderr)?;
    let text = if input.is_status_line() { outcome.stdout } else { reply.into_text().into_bytes() };
    io::stdout().write_all(&text)?;
    Ok(status)
}

fn lines_for_plugin(owner: &Skill, outcome: &Outcome, refused: &[&str]) -> Vec<String> {
    // Either way of allowing these gives the plugin power outside its jail, which a ceiling can forbid.
    let advise = |command: String| match Ceiling::in_force().allows_unjailed() {
        true => command,
        false => format!("{}.", Forbidden("That".into())),
    };
    let typed = as_typed(owner);
    let denials = outcome.denials.iter().take(MAX_SHOWN).map(|denial| {
        let line = line_with_grant(owner, denial);
        if denial.action != OUTLIVE_HOOK {
            return line;
        }
        let trust = format!("To run it with no jail: /skilljail approve {typed} --trust");
        format!("{line} {}", advise(trust))
    });
    let decisions = (!refused.is_empty()).then(|| {
        format!(
            "SkillJail: a hook of {} tried to {}, and was ignored. {}",
            shell_word(&owner.name),
            listed(refused, 4),
            advise(format!("To allow it: /skilljail grant {typed} use hook-decisions"))
        )
    });
    let notes = outcome
        .notes
        .iter()
        .map(|it| it.replacen("skilljail:", &format!("SkillJail: {}:", owner.name), 1));
    denials.chain(decisions).chain(notes).collect()
}

/// The one line about whatever went wrong in a user's own hook. Exit code 2 is how a hook blocks a
/// call, and so is no failure.
fn line_for_user(
    call: &Call,
    (title, line): (&str, &str),
    status: u8,
    withheld: &[&str],
    outcome: &Outcome,
    refused: &[&str],
) -> Option<String> {
    let refusals = outcome.denials.iter().map(|denial| denial.action.clone());
    let refusals = refusals.chain(refused.iter().map(ToString::to_string));
    let mut refusals = refusals.chain(withheld.iter().map(|name| format!("use {name}")));
    let failure = || (![0, 2].contains(&status)).then(|| "failed".to_owned());
    let what = refusals.next().map(|action| format!("may not {action}")).or_else(failure)?;
    let opening = format!(
        "SkillJail: your {title} {what}. It runs in the project's jail, since jailed code has changed this project."
    );
    if !Ceiling::in_force().allows_unjailed() {
        return Some(format!("{opening} {}.", Forbidden("A hook with no jail".into())));
    }
    Some(format!(
        "{opening} To run it with no jail, add this to `trusted = [...]` under [hooks] in {}: {}",
        call.host().show(&call.host().state.join("config.toml")),
        printable_whole(&serde_json::Value::from(line).to_string())
    ))
}
