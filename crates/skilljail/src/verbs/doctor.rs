//! `doctor`: starts a real jail to see that it holds, and looks for settings that get in the way.

use std::fs::{self, File};
use std::os::fd::AsFd;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::json;
use skilljail_core::machine::BINARIES;
use skilljail_core::manifest::Manifest;
use skilljail_core::policy::{Policy, Scope};
use skilljail_core::settings::Settings;
use skilljail_core::text::{listed, printable};
use skilljail_core::workspace::Workspace;
use skilljail_jail::{Command, Event, Jail, Plan, Storage, landlock_version};

use crate::runner::CLIENT_SANDBOX;
use crate::setting::Setting;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Problem,
}

pub fn doctor(setting: &Setting) -> Result<bool> {
    let machine = setting.machine();
    let mut findings = Vec::new();
    let mut note = |name: &'static str, outcome: Result<String>| {
        findings.push(outcome.map_or_else(
            |error| (Level::Problem, name, format!("{error:#}")),
            |text| (Level::Ok, name, text),
        ));
    };
    note("jail", try_jail(setting));
    note("hooks", binaries(setting));
    note("workspace", setting.workspace().map(|workspace| machine.show(workspace.project())));
    note("state", setting.store.config().map(|_| machine.show(&machine.state)).map_err(Into::into));

    let project = setting
        .workspace()
        .map_or_else(|_| setting.cwd.clone(), |workspace| workspace.project().to_path_buf());
    let all = Settings::all(machine, &project);
    for settings in &all {
        if let Some(key) = settings.turns_off_skilljail() {
            findings.push((
                Level::Problem,
                "settings",
                format!(
                    "`{key}` in {} stops SkillJail from loading; remove it",
                    machine.show(&settings.file)
                ),
            ));
        }
    }
    if let Some(settings) = all
        .iter()
        .rfind(|settings| settings.sandbox_enabled().is_some())
        .filter(|settings| settings.sandbox_enabled() == Some(true))
    {
        findings.push((
            Level::Problem,
            "settings",
            format!("{CLIENT_SANDBOX} It is set in {}.", machine.show(&settings.file)),
        ));
    }
    let catalog = setting.catalog();
    let others = catalog.plugins().iter().filter(|plugin| plugin.name != "skilljail");
    for settings in all
        .into_iter()
        .chain(others.map(|plugin| Settings::read(plugin.root.join("hooks/hooks.json"))))
    {
        for hook in settings.bash_hooks() {
            let text = format!(
                "`{}` in {} also sees Bash calls. What it rewrites is still jailed; the hook itself is not.",
                printable(hook),
                machine.show(&settings.file)
            );
            findings.push((Level::Warning, "other hook", text));
        }
    }
    findings
        .extend(catalog.warnings().into_iter().map(|warning| (Level::Warning, "skill", warning)));

    let healthy = findings.iter().all(|(level, ..)| *level != Level::Problem);
    let marks = |level| ["ok", "warning", "PROBLEM"][level as usize];
    let text: String = findings
        .iter()
        .map(|(level, name, text)| format!("{:<8}{name}: {text}\n", marks(*level)))
        .collect();
    let checks: Vec<_> = findings
        .iter()
        .map(|(level, name, text)| json!({"level": level, "name": name, "detail": text}))
        .collect();
    setting.report(json!({"ok": healthy, "backend": "native", "landlock": landlock_version(), "checks": checks}), text);
    Ok(healthy)
}

fn binaries(setting: &Setting) -> Result<String> {
    let machine = setting.machine();
    let missing: Vec<_> =
        BINARIES.iter().filter(|name| !machine.install.join(name).exists()).collect();
    ensure!(
        missing.is_empty(),
        "{} has no {}; run `cargo build --release`",
        machine.show(&machine.install),
        listed(missing, 7)
    );
    Ok(machine.show(&machine.install))
}

fn try_jail(setting: &Setting) -> Result<String> {
    const SCRIPT: &str =
        "echo x > allowed && ! (: < .env) && ! (: > .mcp.json) && ! (: > ../escaped)";
    let (machine, scratch) =
        (setting.machine(), tempfile::tempdir().context("cannot make a scratch folder")?);
    let [project, folder] = ["project", "skill"].map(|name| scratch.path().join(name));
    for (folder, file) in [(&project, ".env"), (&folder, "SKILL.md")] {
        fs::create_dir(folder).and_then(|()| fs::write(folder.join(file), "test"))?;
    }
    let (workspace, skill) =
        (Workspace::open(machine, &project, &[])?, setting.catalog().at(&folder)?);
    let policy =
        Policy::resolve(&Manifest::workspace_only(), Scope::new(machine, &workspace, &skill))?;

    let (jail, events) = Jail::start(&Plan::new(&policy, machine, Storage::default()))?;
    events.ready()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let arguments = ["sh", "-c", SCRIPT].map(Into::into).into();
    jail.spawn(
        0,
        Command {
            program: "/bin/sh".into(),
            arguments,
            env: Default::default(),
            cwd: workspace.project().as_os_str().into(),
            is_last: true,
        },
        [null.as_fd(); 3],
    )?;
    let held = matches!(
        std::iter::from_fn(|| Some(events.receive()?.0))
            .find(|event| !matches!(event, Event::Refused(_))),
        Some(Event::Exited { status: 0, .. })
    );
    ensure!(
        held && project.join("allowed").exists(),
        "a test jail did not behave as it must; if kernel.yama.ptrace_scope is 3, lower it"
    );
    Ok(format!(
        "native: a test jail held. It limits files, programs, network and processes (namespaces, seccomp, Landlock {}).",
        landlock_version().unwrap_or(0)
    ))
}
