//! Tests a backend: starts a real jail, and checks that it allows what is granted and refuses the rest.

use std::fs::{self, File};
use std::os::fd::AsFd;

use anyhow::{Context, Result, ensure};
use skilljail_core::authorize::{Evidence, HelperJail, authorize};
use skilljail_core::client::Catalog;
use skilljail_core::host_env::HostEnv;
use skilljail_core::policy::Scope;
use skilljail_core::workspace::Workspace;
use skilljail_jail::{BackendConfig, Command, JailError};

use crate::helper_jail;

/// The exit code reports on the reads. The writes are judged from outside, by the files.
const SCRIPT: &str = "read -r line < plain || exit
(read -r line < .env) && exit 1
(read -r line < ../outside) && exit 1
(echo > .mcp.json)
(echo > ../outside)
(echo > allowed)
exit 0";

pub fn run(host: &HostEnv, backend: &BackendConfig) -> Result<()> {
    const TEXT: &str = "test\n";
    let scratch = tempfile::tempdir().context("cannot make a scratch folder; check TMPDIR")?;
    let [project, skill_dir] = ["project", "skill"].map(|name| scratch.path().join(name));
    [&project, &skill_dir].into_iter().try_for_each(fs::create_dir)?;
    let unwritable = [project.join(".mcp.json"), scratch.path().join("outside")];
    let others = [project.join("plain"), project.join(".env"), skill_dir.join("SKILL.md")];
    unwritable.iter().chain(&others).try_for_each(|file| fs::write(file, TEXT))?;

    let workspace = Workspace::open(host, &project, &[])?;
    let skill = Catalog::new(host, &project).at(&skill_dir)?;
    let scope = Scope::new(host, &workspace, &skill);
    let policy = authorize(Evidence::Helper(HelperJail::SelfTest), &Default::default(), scope)?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let command = Command {
        program: "/bin/sh".into(),
        arguments: ["sh", "-c", SCRIPT].map(Into::into).into(),
        env: Default::default(),
        cwd: workspace.project().as_os_str().into(),
        is_last: true,
        rlimits: Default::default(),
    };
    let exit =
        match helper_jail::run(host, backend, &policy, command, [null.as_fd(); 3], &mut || true) {
            // This error has a hint of its own.
            Err(error) if error.is::<JailError>() => return Err(error),
            exit => exit,
        };

    // With neither namespaces nor a broker, the whole workspace is read-only.
    let passed = matches!(exit, Ok(Ok(0)))
        && unwritable.iter().all(|file| fs::read_to_string(file).is_ok_and(|text| text == TEXT))
        && project.join("allowed").exists() != backend.is_landlock_alone();
    let hint = if backend.broker {
        "if kernel.yama.ptrace_scope is above 1, lower it"
    } else {
        "please report this"
    };
    ensure!(passed, "a test jail did not behave as it must; {hint}");
    Ok(())
}
