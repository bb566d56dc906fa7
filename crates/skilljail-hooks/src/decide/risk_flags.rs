//! The risk flags in an approval's dialog.
//!
//! A skill's files are parsed only in a jail, and a hook starts none. So it asks the `skilljail`
//! command, which gives up in time for the hook to answer.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use skilljail_core::skill::Skill;
use skilljail_core::text::printable;
use skilljail_store::approval::{RiskFlags, encode_skills};

use super::context::HookContext;

/// A failure is one of the lines, since flags only inform, and must not stand in the way of an approval.
pub fn of(context: &HookContext, skills: &[&Skill]) -> RiskFlags {
    ask(context, skills).unwrap_or_else(|error| RiskFlags {
        lines: format!("Not checked for risk flags: {}\n", printable(error)),
        has_high: false,
    })
}

fn ask(context: &HookContext, skills: &[&Skill]) -> Result<RiskFlags> {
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
    Ok(RiskFlags::decode(&output.stdout)?)
}
