//! Bash and Monitor commands, and a skill's inline shell: each is sent to one skill's jail.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use skilljail_core::path::CanonicalPath;
use skilljail_core::shell::{path_like_words, simple_command};
use skilljail_core::skill::Skill;
use skilljail_core::text::printable;
use skilljail_store::force::Force;
use skilljail_store::ledger::{Effect, Errand, Ledger, Ticket};
use skilljail_store::{guard, random_token};

use crate::admission::Admission;
use crate::holding::{self, CannotHold};
use crate::{Call, Reply, lifetime, loading, requests};

/// The version that the tests pin, as the client names itself to a hook.
const TESTED_CLIENT: &str = "claude-code_2-1-358_";

/// They manage a skill's files without reading them.
const BLIND: [&str; 12] =
    ["ls", "stat", "test", "du", "mkdir", "rm", "rmdir", "mv", "ln", "chmod", "touch", "skilljail"];
/// What follows one of these on the command line is the file that is run.
const INTERPRETERS: [&str; 12] =
    ["python", "node", "bash", "sh", "zsh", "perl", "ruby", "deno", "bun", "tsx", "uv", "php"];
/// Verbs and flags of SkillJail's that widen a jail, end one, or accept a skill.
const WIDENING: [&str; 5] = ["approve", "grant", "dev", "release", "--yes"];

pub fn guard(call: &Call) -> Result<Reply> {
    let command = call.field("command").unwrap_or_default();
    if let Some(reply) = requests::intercept(call, command)? {
        return Ok(reply);
    }
    let ledger = call.ledger()?;
    let words = simple_command(command);
    let is_blind = words
        .as_ref()
        .is_some_and(|words| BLIND.iter().any(|name| Path::new(&words[0]).ends_with(name)));
    let paths: Vec<PathBuf> =
        if is_blind { Vec::new() } else { path_like_words(command, call.machine()) };
    let paths: Vec<PathBuf> = paths.iter().map(|path| call.input.cwd.join(path)).collect();
    let locate = |path: &PathBuf| holding::skill_at(call, &ledger, path);
    let owner =
        words.as_deref().and_then(|words| file_run_by(call, words)).as_ref().and_then(locate);
    let mut touched: Vec<Skill> = paths.iter().filter_map(locate).collect();
    touched.dedup();

    if ledger.skills.is_empty() && touched.is_empty() && owner.is_none() {
        holding::note_reads(call, &paths)?;
        return Ok(ask_if_widening(command));
    }
    call.update(|ledger| send_to_jail(call, ledger, command, owner, &touched)).context(CannotHold)
}

fn send_to_jail(
    call: &Call,
    ledger: &mut Ledger,
    command: &str,
    owner: Option<Skill>,
    touched: &[Skill],
) -> Result<Reply> {
    let mut admission = Admission::default();
    let owner = owner.map(|skill| holding::entry_for(ledger, &skill)).transpose()?;
    for skill in
        touched.iter().filter(|skill| owner.as_ref().is_none_or(|owner| owner.skill.id != skill.id))
    {
        admission.join(holding::hold(call, ledger, &holding::entry_for(ledger, skill)?, false)?);
    }
    if let Some(owner) = &owner {
        admission.join(holding::hold(call, ledger, owner, true)?);
    }
    let newcomer = admission.effect.enter.last().filter(|_| !admission.effect.beneath).cloned();
    let under = owner.or(newcomer).or_else(|| ledger.governing(call.agent()).cloned());
    let Some(under) = under else { return Ok(Reply::default()) };

    let asks = !admission.question.is_empty();
    let reply = loading::settle(call, ledger, admission)?;
    if reply.is_denial() {
        return Ok(reply);
    }
    let force = call.session.force(ledger, &under)?;
    if force == Force::Sealed {
        return call.deny_sealed(ledger, &under.skill, format!("run {}", printable(command)));
    }
    if let Some(refusal) = check_hand_over(call, ledger) {
        return Ok(refusal);
    }
    let reply = if force == Force::Trusted && !asks && is_widening(command) {
        ask_if_widening(command)
    } else {
        reply
    };
    let errand = Errand::Run { command: command.into(), under };
    if !asks && !needs_guard(call, ledger) {
        issue(call, ledger, None, errand);
        return Ok(reply);
    }
    if guard::may_close_guard(command) && !parses_alone(call, command) {
        return Ok(Reply::deny(
            "skilljail: this command is not valid shell by itself, so it cannot be guarded. Check its `if` and `fi`.",
        ));
    }
    let token = random_token();
    let guarded = guard::guarded(command, &token);
    issue(call, ledger, Some(token), errand);
    Ok(reply.with_input(call.input_with("command", guarded)))
}

/// The client matches its permission rules against the rewritten text, and asks about some guarded
/// commands, such as any pipeline, that it would have let run. So the guard goes on only where it
/// costs nothing, or where this client has yet to show that it honours the env file.
fn needs_guard(call: &Call, ledger: &Ledger) -> bool {
    let is_proven = ledger.client.has_handed_over
        || call.machine().var("AI_AGENT").is_some_and(|agent| agent.starts_with(TESTED_CLIENT));
    !is_proven || call.input.permission_mode == "bypassPermissions"
}

pub fn issue(call: &Call, ledger: &mut Ledger, token: Option<String>, errand: Errand) {
    let agent = call.input.agent_id.clone();
    ledger.tickets.push(Ticket {
        token,
        call: call.input.tool_use_id.clone(),
        agent,
        errand,
        taken: false,
        unticketed_before: ledger.unticketed,
    });
}

/// Without the env file, the client's shell would never reach the runner.
pub fn check_hand_over(call: &Call, ledger: &Ledger) -> Option<Reply> {
    let in_place =
        ledger.client.env_file.as_ref().is_some_and(|file| lifetime::has_hand_over(call, file));
    let refusal = "skilljail: not run, because Claude Code's shell is not set up to enter the jail. The user can restart Claude Code with --continue, or type /skilljail release.";
    (!in_place).then(|| Reply::deny(refusal))
}

/// The file that a simple command runs: the program itself, or an interpreter's script.
fn file_run_by(call: &Call, words: &[String]) -> Option<PathBuf> {
    let name = Path::new(&words[0])
        .file_name()?
        .to_str()?
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    // An option could make the interpreter run other code, and only name the script.
    let file = match &words[1..] {
        _ if !INTERPRETERS.contains(&name) => words.first().filter(|program| program.contains('/')),
        [verb, script, ..] if verb == "run" => Some(script),
        rest => rest.first(),
    };
    Some(call.input.cwd.join(call.machine().expand(file?)))
        .filter(|file| CanonicalPath::resolve(file).is_ok_and(|file| file.is_file()))
}

/// A stray `fi` would put the rest of the command outside the guard.
fn parses_alone(call: &Call, command: &str) -> bool {
    let is_zsh = |shell: &&str| shell.ends_with("zsh");
    let zsh =
        call.machine().var("CLAUDE_CODE_SHELL").or(call.machine().var("SHELL")).filter(is_zsh);
    let (shell, plain) = zsh.map_or(("bash", "--norc"), |zsh| (zsh, "-f"));
    let mut check = Command::new(shell);
    check
        .args([plain, "-n", "-c", command])
        .env_clear()
        .env("PATH", "/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin");
    check
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .is_ok_and(|status| status.success())
}

/// A courtesy, and no boundary: an unjailed shell can do all that the user can.
fn is_widening(command: &str) -> bool {
    let plain = command.replace(['\'', '"', '\\'], "");
    let mut words = plain.split(|c: char| c.is_whitespace() || ";|&()`:".contains(c));
    let names_state = plain.contains(".skilljail/") && plain.contains('>');
    names_state
        || (words.any(|word| word.rsplit('/').next() == Some("skilljail"))
            && words.any(|word| WIDENING.contains(&word)))
}

fn ask_if_widening(command: &str) -> Reply {
    if is_widening(command) {
        Reply::ask(
            "SkillJail: this command changes what skills may do. Allow it only if you asked for that.",
        )
    } else {
        Reply::default()
    }
}

/// Inline `!` shell cannot be rewritten, so it has no ticket. It is jailed because the turn is open.
pub fn inline(call: &Call) -> Result<Reply> {
    call.update(|ledger| {
        // It runs only once the Skill call is through, so a dialog about that call got a yes.
        let skill_call = call.input.tool_use_id.split(':').next().unwrap_or_default();
        if let Some(effect) = ledger.take_pending(skill_call) {
            ledger.pending.push((
                skill_call.into(),
                Effect { enter: effect.enter.clone(), ..Default::default() },
            ));
            call.session.apply(ledger, effect)?;
        }
        let Ok(skill) = call.session.catalog(ledger).named(&call.input.command_name) else {
            let is_clients = matches!(&*call.input.command_source, "bundled" | "builtin");
            return Ok(if is_clients {
                Reply::default()
            } else {
                Reply::deny("SkillJail cannot find this skill's files")
            });
        };
        let Some(entry) = ledger.entry(&skill).cloned() else {
            return Ok(Reply::deny("SkillJail did not see this skill load"));
        };
        if call.session.force(ledger, &entry)? == Force::Sealed {
            return call.deny_sealed(ledger, &skill, "run inline shell".into());
        }
        ledger.turn_open = true;
        ledger.inline.push((call.field("command").unwrap_or_default().into(), entry));
        Ok(check_hand_over(call, ledger).unwrap_or_default())
    })
}
