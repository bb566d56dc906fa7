//! The risk flags in an approval's dialog.
//!
//! A skill's files are parsed only in a jail, and a hook starts none. So it asks the `skilljail`
//! command, which gives up in time for the hook to answer.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use skilljail_core::skill::Skill;
use skilljail_core::text::printable;
use skilljail_store::approval::encode_skills;

use super::context::HookContext;

/// The lines to show for `skills`, which are none if nothing is flagged. A failure is one of them,
/// since flags only inform, and must not stand in the way of an approval.
pub fn of(context: &HookContext, skills: &[&Skill]) -> String {
    ask(context, skills)
        .unwrap_or_else(|error| format!("Not checked for risk flags: {}\n", printable(error)))
}

/// Whether any of the lines from [`of`] is a flag of the highest level.
pub fn has_high(lines: &str) -> bool {
    lines.lines().any(|line| line.starts_with("  high: "))
}

fn ask(context: &HookContext, skills: &[&Skill]) -> Result<String> {
    let input = encode_skills(skills)?;
    let mut child = Command::new(context.host().install.join("skilljail"))
        .arg("risk-flags")
        .env_remove(context.adapter.session_variable())
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let written = child.stdin.take().map(|mut stdin| stdin.write_all(&input));
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    written.transpose()?;
    Ok(String::from_utf8(output.stdout)?)
}
