//! `/skilljail VERB`, which only a person can have typed.
//!
//! The hook runs the `skilljail` command itself, and blocks the prompt with that command's output
//! as the message. The model is never called.

use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use skilljail_core::text::{shell_line, shell_word, suggest};
use skilljail_store::session_state::SessionState;

use super::context::HookContext;
use crate::decision::{Decision, Reason};
use crate::event::UserCommand;

/// When a verb needs a person at an interactive session.
#[derive(Clone, Copy)]
enum NeedsPerson {
    /// The verb only reports, or only takes permissions away.
    Never,
    /// The verb changes something if it is given one of these words.
    WithWord(&'static [&'static str]),
    Always,
}

/// Each verb, with its arguments and its purpose for `/skilljail help`.
#[rustfmt::skip]
const VERBS: [(&str, NeedsPerson, &str, &str); 23] = [
    ("status", NeedsPerson::Never, "", "lists the skills, and what is in play"),
    ("question", NeedsPerson::Never, "", "shows all of the latest dialog's text"),
    ("project", NeedsPerson::WithWord(&["approve", "--write"]), "[init [--write] | approve]", "shows, drafts or approves what this project needs"),
    ("approve", NeedsPerson::Always, "SKILL... [--own]", "approves skills, or 'PLUGIN:*'; --own is for your own work"),
    ("grant", NeedsPerson::Always, "SKILL KIND VALUE [--here]", "adds a rule; SKILL may be 'PLUGIN:*', or '*' for this project"),
    ("revoke", NeedsPerson::Always, "SKILL [KIND VALUE]", "withdraws an approval, or one grant"),
    ("dev", NeedsPerson::Always, "DIR", "lets that skill be edited in this session"),
    ("release", NeedsPerson::Always, "", "lets go of this session's skills"),
    ("off", NeedsPerson::Always, "[TIME]", "turns this session's jails off, for 15m or TIME"),
    ("on", NeedsPerson::Never, "", "turns them on again"),
    ("pause", NeedsPerson::Never, "", "freezes the jails"),
    ("resume", NeedsPerson::Always, "", "lets them go on"),
    ("abort", NeedsPerson::Never, "", "kills them"),
    ("undo", NeedsPerson::WithWord(&["--yes"]), "[--turn] [--yes]", "shows what a skill changed, and puts it back"),
    ("why", NeedsPerson::Never, "SKILL KIND VALUE", "says which rule decides"),
    ("check", NeedsPerson::Never, "SKILL", "shows what a skill asks for"),
    ("diff", NeedsPerson::Never, "SKILL", "shows what has changed since you approved it"),
    ("scan", NeedsPerson::Never, "[PATH...]", "lists skills and plugins by their risk flags"),
    ("infer", NeedsPerson::WithWord(&["--write"]), "SKILL [--write]", "drafts its manifest"),
    ("compose", NeedsPerson::Never, "SKILL...", "judges an order of skills"),
    ("audit", NeedsPerson::Never, "[--denied]", "shows the log"),
    ("setup", NeedsPerson::WithWord(&["--yes", "--undo"]), "[--yes | --undo]", "jails plugins' hooks and servers, and your own hooks"),
    ("doctor", NeedsPerson::Never, "", "tests a jail on this machine"),
];

/// The verbs that a user may want, and that `/skilljail` does not offer.
const TERMINAL_VERBS: [&str; 6] = ["run", "mcp", "compile", "install", "uninstall", "completions"];

const HELP: [&str; 3] = ["help", "--help", "-h"];

fn help() -> String {
    let lines = VERBS.map(|(verb, _, arguments, purpose)| {
        format!("  {:<36} {purpose}\n", format!("{verb} {arguments}"))
    });
    format!(
        "Type /skilljail and one of these. /skilljail help VERB lists its flags.\n{}",
        lines.concat()
    )
}

pub fn run(context: &HookContext, command: &UserCommand) -> Result<Decision> {
    // The plugin does not put the program on `PATH`.
    let program = shell_word(context.host().install.join("skilljail").display());
    let output = match arguments(command, &program) {
        _ if HELP.contains(&command.arguments.trim()) => help(),
        Ok(arguments) => run_skilljail(context, &arguments)?,
        Err(problem) => format!("SkillJail: {problem}"),
    };
    Ok(Decision::deny(Reason::UserCommand, output))
}

/// The arguments for the `skilljail` command, with the verb first, or why it is not to be run.
/// `program` starts that command in a terminal.
fn arguments(command: &UserCommand, program: &str) -> Result<Vec<String>, String> {
    let mut words = shlex::split(&command.arguments).ok_or("a quote is not closed.")?;
    if words.is_empty() {
        words.push("status".into());
    }
    if HELP.contains(&&*words[0]) && words.len() > 1 {
        words = vec![words.remove(1), "--help".into()];
    }
    let at_shell = |words: &[String]| format!("{program} {}", shell_line(words));
    if TERMINAL_VERBS.contains(&&*words[0]) {
        return Err(format!(
            "unknown verb for /skilljail; in a terminal, run `{}`.",
            at_shell(&words)
        ));
    }
    let Some(&(verb, needs_person, ..)) = VERBS.iter().find(|(verb, ..)| *verb == words[0]) else {
        return Err(format!("unknown verb; {}", suggest(&words[0], &VERBS.map(|(verb, ..)| verb))));
    };
    if words[1..] == ["--help"] {
        return Ok(words);
    }
    let has_flag = |flag: &str| words.iter().any(|word| word == flag);
    let needs_person = match needs_person {
        NeedsPerson::Never => false,
        NeedsPerson::WithWord(changing) => changing.iter().any(|word| has_flag(word)),
        NeedsPerson::Always => true,
    };
    // There is no terminal to confirm at, and typing the command is the confirmation.
    if matches!(verb, "approve" | "grant") && !has_flag("--yes") {
        words.insert(1, "--yes".into());
    } else if verb == "project" && has_flag("approve") && !has_flag("--yes") {
        words.push("--yes".into());
    }
    if needs_person && !command.is_from_person {
        return Err(format!(
            "/skilljail {verb} needs a person at an interactive session. In a script, run `{}`.",
            at_shell(&words)
        ));
    }
    Ok(words)
}

fn run_skilljail(context: &HookContext, arguments: &[String]) -> Result<String> {
    // A blocked prompt starts no turn, so no `TurnEnd` event will close this one.
    let is_damaged = context.record(SessionState::close_turn_if_idle).is_err();
    // `release` is the way out of a session whose state cannot be read.
    if is_damaged && arguments[0] == "release" {
        context.session.reset_state(&SessionState::new(context.adapter.describe()))?;
    }
    let output = Command::new(context.host().install.join("skilljail"))
        .args(arguments)
        .env(context.adapter.session_variable(), &context.session.id)
        .current_dir(&context.origin.cwd)
        .stdin(Stdio::null())
        .output()
        .context("cannot start the skilljail binary; build it with `cargo build --release`")?;
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str, is_from_person: bool) -> Result<Vec<String>, String> {
        arguments(&UserCommand { arguments: text.into(), is_from_person }, "/opt/skilljail")
    }

    #[test]
    fn a_typed_approval_needs_no_second_confirmation() {
        assert_eq!(parsed("approve 'a b'", true).unwrap(), ["approve", "--yes", "a b"]);
        assert_eq!(parsed("", true).unwrap(), ["status"]);
    }

    #[test]
    fn a_headless_run_can_report_and_halt_but_change_nothing_else() {
        for text in ["status", "infer x", "undo", "pause", "abort"] {
            assert!(parsed(text, false).is_ok(), "{text}");
        }
        for text in [
            "approve x",
            "project approve",
            "project init --write",
            "off",
            "release",
            "resume",
            "infer x --write",
            "undo --yes",
        ] {
            assert!(parsed(text, false).unwrap_err().contains("needs a person"), "{text}");
        }
    }

    #[test]
    fn verbs_that_start_programs_are_not_offered() {
        for text in ["run x", "exec", "install"] {
            assert!(parsed(text, true).unwrap_err().contains("unknown verb"), "{text}");
        }
    }

    #[test]
    fn advice_to_use_a_terminal_can_be_pasted_there() {
        for (typed, advised) in
            [("completions bash", "completions bash"), ("approve 'a b'", "approve --yes 'a b'")]
        {
            let advice = parsed(typed, false).unwrap_err();
            assert!(advice.contains(&format!("`/opt/skilljail {advised}`")), "{advice}");
        }
    }
}
