//! Runs the external programs that packaging needs.

use std::process::Command;

use anyhow::{Context, Result, ensure};

pub fn run(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot start {name}; install it"))?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(())
}
