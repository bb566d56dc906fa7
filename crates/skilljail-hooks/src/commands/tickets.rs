//! How a command gets to the runner: its ticket, and the guard for when the hand-over is in doubt.

use std::process::{Command, Stdio};

use skilljail_core::settings::Settings;
use skilljail_store::ledger::{Errand, InPlay, Ledger, Ticket};
use skilljail_store::{guard, random_token};

use crate::{Call, Reply, lifetime};

/// The version that the tests pin, as the client names itself to a hook.
const TESTED_CLIENT: &str = "claude-code_2-1-358_";

/// Adds to `reply` what it takes for `command` to run under one skill.
pub fn send(call: &Call, ledger: &mut Ledger, command: &str, under: InPlay, reply: Reply) -> Reply {
    let errand = Errand::Run { command: command.into(), under };
    if !reply.is_question() && !needs_guard(call, ledger) {
        issue(call, ledger, None, errand);
        return reply;
    }
    if guard::may_close_guard(command) && !parses_alone(call, command) {
        return Reply::deny(
            "skilljail: this command is not valid shell by itself, so it cannot be guarded. Check its `if` and `fi`.",
        );
    }
    let token = random_token();
    let guarded = guard::guarded(command, &token);
    issue(call, ledger, Some(token), errand);
    reply.with_input(call.input_with("command", guarded))
}

/// The client matches its permission rules against the rewritten text, and asks about some guarded
/// commands, such as any pipeline, that it would have let run. So the guard goes on only where it
/// costs nothing, or where this client has yet to show that it honours the env file.
fn needs_guard(call: &Call, ledger: &Ledger) -> bool {
    let is_proven = ledger.client.has_handed_over
        || call.machine().var("AI_AGENT").is_some_and(|agent| agent.starts_with(TESTED_CLIENT));
    // The client's sandbox can hide the flag that the env file tests.
    let is_sandboxed = || {
        Settings::all(call.machine(), &ledger.client.project)
            .iter()
            .any(|settings| settings.sandbox_enabled() == Some(true))
    };
    !is_proven || call.input.permission_mode == "bypassPermissions" || is_sandboxed()
}

pub fn issue(call: &Call, ledger: &mut Ledger, token: Option<String>, errand: Errand) {
    let agent = call.input.agent_id.clone();
    ledger.note_activity();
    ledger.tickets.push(Ticket {
        token,
        call: call.input.tool_use_id.clone(),
        agent,
        errand,
        taken: false,
        in_background: false,
        unticketed_before: ledger.unticketed,
    });
}

/// Without the env file, the client's shell would never reach the runner.
pub fn check_hand_over(call: &Call, ledger: &Ledger) -> Option<Reply> {
    let runner = call.machine().install.join("skilljail");
    if !runner.exists() {
        let runner = call.machine().show(&runner);
        return Some(Reply::deny(format!(
            "skilljail: not run, because {runner} is missing. The user can build it with `cargo build --release` in the plugin's folder."
        )));
    }
    let in_place =
        ledger.client.env_file.as_ref().is_some_and(|file| lifetime::has_hand_over(call, file));
    let refusal = "skilljail: not run, because Claude Code's shell is not set up to enter the jail. The user can restart Claude Code with --continue, or type /skilljail release.";
    (!in_place).then(|| Reply::deny(refusal))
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
