//! Starts a real jail, and sees that it lets one thing through and stops the others.

use std::fs::{self, File};
use std::os::fd::AsFd;

use anyhow::{Context, Result, ensure};
use skilljail_core::machine::Machine;
use skilljail_core::manifest::Manifest;
use skilljail_core::policy::{Policy, Scope};
use skilljail_core::skill::Catalog;
use skilljail_core::workspace::Workspace;
use skilljail_jail::{Command, Event, Jail, Plan, Storage, Walls};

const SCRIPT: &str = "read -r line < plain || exit
(read -r line < .env) && exit 1
(read -r line < ../outside) && exit 1
(echo > .mcp.json)
(echo > ../outside)
(echo > allowed)
exit 0";

pub fn run(machine: &Machine, walls: &Walls) -> Result<()> {
    const TEXT: &str = "test\n";
    let scratch = tempfile::tempdir().context("cannot make a scratch folder; check TMPDIR")?;
    let [project, folder] = ["project", "skill"].map(|name| scratch.path().join(name));
    [&project, &folder].into_iter().try_for_each(fs::create_dir)?;
    let protected = [project.join(".mcp.json"), scratch.path().join("outside")];
    let others = [project.join("plain"), project.join(".env"), folder.join("SKILL.md")];
    protected.iter().chain(&others).try_for_each(|file| fs::write(file, TEXT))?;

    let workspace = Workspace::open(machine, &project, &[])?;
    let skill = Catalog::new(machine, &project).at(&folder)?;
    let policy =
        Policy::resolve(&Manifest::workspace_only(), Scope::new(machine, &workspace, &skill))?;
    let (jail, events) =
        Jail::start(&Plan::new(&policy, machine, Storage::default(), walls.clone())?)?;
    events.ready()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let command = Command {
        program: "/bin/sh".into(),
        arguments: ["sh", "-c", SCRIPT].map(Into::into).into(),
        env: Default::default(),
        cwd: workspace.project().as_os_str().into(),
        is_last: true,
        rlimits: Default::default(),
    };
    jail.spawn(0, command, [null.as_fd(); 3])?;
    let mut heard = std::iter::from_fn(|| Some(events.receive()?.0));
    let end = heard.find(|event| matches!(event, Event::Exited { .. } | Event::NotStarted { .. }));
    let held = matches!(end, Some(Event::Exited { status: 0, .. }))
        && protected.iter().all(|file| fs::read_to_string(file).is_ok_and(|text| text == TEXT))
        && project.join("allowed").exists() != walls.is_landlock_alone();
    let mend = if walls.broker {
        "if kernel.yama.ptrace_scope is above 1, lower it"
    } else {
        "please report this"
    };
    ensure!(held, "a test jail did not behave as it must; {mend}");
    Ok(())
}
