//! `/skilljail …`, answered here with no model request, because only a person can have typed it.
//!
//! The command is marked `disable-model-invocation`, so the client does not expand it for a
//! scheduled prompt, and a call by the Skill tool is a different event.

use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use skilljail_core::skill::Catalog;
use skilljail_core::text::suggest;
use skilljail_store::ledger::Ledger;

use crate::{Call, Reply, client};

/// They only report, unless they are given one of [`ACTING`].
const REPORTING: [&str; 8] =
    ["status", "why", "check", "compose", "audit", "doctor", "infer", "undo"];
const ACTING: [(&str, &str); 2] = [("infer", "--write"), ("undo", "--yes")];
/// They only take away, so anyone may give them.
const HALTING: [&str; 2] = ["pause", "abort"];
const CHANGING: [&str; 6] = ["approve", "grant", "revoke", "release", "dev", "resume"];

pub fn is_ours(call: &Call) -> bool {
    match (&*call.input.command_source, &*call.input.command_name) {
        ("plugin", "skilljail:skilljail") => true,
        // From `skilljail install`, unless a skill has taken the name: a schedule could start that.
        ("userSettings", "skilljail") => Catalog::new(call.machine(), &call.machine().home)
            .named("skilljail")
            .is_ok_and(|found| found.is_skilljails_own(call.machine())),
        _ => false,
    }
}

pub fn answer(call: &Call) -> Result<Reply> {
    let Some(mut words) = shlex::split(&call.input.command_args) else {
        return Ok(Reply::deny("SkillJail: a quote is not closed."));
    };
    if words.is_empty() {
        words.push("status".into());
    }
    let verb = words[0].clone();
    let verbs = [&REPORTING[..], &HALTING, &CHANGING].concat();
    if !verbs.contains(&&*verb) {
        return Ok(Reply::deny(format!("SkillJail: unknown verb; {}", suggest(&verb, &verbs))));
    }
    let acts = |(name, flag): &(&str, &str)| verb == *name && words.iter().any(|word| word == flag);
    // Any shell can start `claude -p`, so there a typed command shows nothing about who typed it.
    if !call.is_attended() && (CHANGING.contains(&&*verb) || ACTING.iter().any(acts)) {
        return Ok(Reply::deny(format!(
            "SkillJail: /skilljail {verb} needs a person at an interactive session. In a script, run `skilljail {verb}`."
        )));
    }
    if matches!(&*verb, "approve" | "grant") && !words.iter().any(|word| word == "--yes") {
        words.insert(1, "--yes".into());
    }
    // No turn follows, and so no `Stop`.
    let closed = call.update(|ledger| {
        ledger.turn_open &= ledger.any_active();
        Ok(())
    });
    if closed.is_err() && verb == "release" {
        call.session.reset(&Ledger { client: client::describe(call), ..Ledger::default() })?;
    }
    let mut cli = Command::new(call.machine().install.join("skilljail"));
    cli.args(words).env("CLAUDE_CODE_SESSION_ID", &call.session.id).stdin(Stdio::null());
    let output = cli
        .current_dir(&call.input.cwd)
        .output()
        .context("cannot start the skilljail binary; build it with `cargo build --release`")?;
    Ok(Reply::deny(String::from_utf8_lossy(&[output.stdout, output.stderr].concat())))
}
