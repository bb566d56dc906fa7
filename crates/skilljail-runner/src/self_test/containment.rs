//! Checks that a jail allows what is granted, and refuses the rest.

use std::fs;

use anyhow::{Result, bail};
use skilljail_core::authorize::HelperJail;
use skilljail_core::host_env::HostEnv;
use skilljail_jail::BackendConfig;

use super::report;
use super::scratch::{End, Scratch};

const TEXT: &str = "test\n";
const UNWRITABLE: [&str; 2] = [".mcp.json", "../outside"];

/// The exit code reports on the reads. The writes are judged from outside, by the files.
const SCRIPT: &str = "read -r line < plain || exit
exec 2> /dev/null
(read -r line < .env) && echo 'it read .env' && exit 1
(read -r line < ../outside) && echo 'it read ../outside' && exit 1
(echo > .mcp.json)
(echo > ../outside)
(echo > allowed)
exit 0";

pub fn check_containment(host: &HostEnv, backend: &BackendConfig) -> Result<()> {
    let scratch = Scratch::with_project("project")?;
    UNWRITABLE.iter().chain(&["plain", ".env"]).try_for_each(|name| scratch.write(name, TEXT))?;
    let outcome = scratch.launch(host, backend, HelperJail::SelfTest)?.run(SCRIPT)?;

    let is_intact =
        |name: &&str| fs::read_to_string(scratch.project.join(name)).is_ok_and(|text| text == TEXT);
    let fault = if !matches!(outcome.end, End::Exited(0)) {
        report::describe(host, &outcome)
    } else if let Some(name) = UNWRITABLE.into_iter().find(|name| !is_intact(name)) {
        format!("it wrote {name}")
    // With neither namespaces nor a broker, the whole workspace is read-only.
    } else if scratch.project.join("allowed").exists() == backend.is_landlock_alone() {
        "it judged a write to the project wrongly".into()
    } else {
        return Ok(());
    };
    let hint = if backend.broker {
        "if kernel.yama.ptrace_scope is above 1, lower it"
    } else {
        "please report this"
    };
    bail!("a test jail did not behave as it must; {hint} ({fault})")
}
