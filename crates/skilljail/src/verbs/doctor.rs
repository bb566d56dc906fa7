//! `doctor`: starts a real jail to see that it holds, and looks for settings that get in the way.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use skilljail_core::backend::Backend;
use skilljail_core::settings::Settings;
use skilljail_core::text::printable;
use skilljail_jail::{JailError, Walls, apparmor};

use super::exec::CLIENT_SANDBOX;
use super::install::check_binaries;
use crate::context::CliContext;
use skilljail_runner::backend::{self, Probe};

const PROFILE_FILE: &str = "/etc/apparmor.d/skilljail";

type Finding = (Level, &'static str, String);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Problem,
}

pub fn doctor(cli: &CliContext, backend: Option<Backend>) -> Result<bool> {
    let machine = cli.machine();
    let mut findings = Vec::new();
    let walls = try_jail(cli, backend, &mut findings);
    let mut note = |name: &'static str, outcome: Result<String>| {
        findings.push(outcome.map_or_else(
            |error| (Level::Problem, name, format!("{error:#}")),
            |text| (Level::Ok, name, text),
        ));
    };
    note("hooks", check_binaries(machine).map(|()| machine.show(&machine.install)));
    note("workspace", cli.workspace().map(|workspace| machine.show(workspace.project())));
    note("state", cli.store.config().map(|_| machine.show(&machine.state)).map_err(Into::into));

    let project = cli
        .workspace()
        .map_or_else(|_| cli.cwd.clone(), |workspace| workspace.project().to_path_buf());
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
    let moved = Settings::project_moving_state(machine, &project);
    findings.extend(moved.map(|problem| (Level::Problem, "settings", problem)));
    if all[0].has_outdated_hooks() {
        let text =
            "the hooks in settings.json are from an older version; run `skilljail install` again";
        findings.push((Level::Problem, "settings", text.into()));
    }
    if all[0].has_installed_hooks() && all.iter().any(Settings::enables_plugin) {
        let text =
            "both the plugin and `skilljail install` add the hooks; run `skilljail uninstall`";
        findings.push((Level::Problem, "settings", text.into()));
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
    let catalog = cli.catalog();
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
    let jail = walls.map(|walls| {
        let Walls { backend, broker, landlock, .. } = walls;
        json!({"backend": backend, "broker": broker, "landlock": landlock, "enforcement": walls.enforcement()})
    });
    cli.report(json!({"ok": healthy, "jail": jail, "checks": checks}), text);
    Ok(healthy)
}

/// Chooses afresh, so that a mend takes effect.
fn try_jail(cli: &CliContext, flag: Option<Backend>, findings: &mut Vec<Finding>) -> Option<Walls> {
    let config = cli.store.config().unwrap_or_default();
    let wanted = backend::wanted(&config, None, flag);
    let Probe { failures, walls } = backend::probe(cli.store, &config, &wanted);
    let level = if walls.is_some() { Level::Warning } else { Level::Problem };
    findings
        .extend(failures.iter().map(|(name, error)| (level, "jail", format!("{name}: {error:#}"))));
    let mut causes = failures.iter().filter_map(|(_, error)| error.downcast_ref::<JailError>());
    if causes.any(JailError::is_about_namespaces) {
        let profile = apparmor::userns_profile(&cli.machine().install.join("skilljail"));
        let text = format!(
            "on Ubuntu, save this as {PROFILE_FILE} and run `sudo apparmor_parser -r {PROFILE_FILE}`; then run doctor again:\n\n{profile}"
        );
        findings.push((Level::Warning, "for the native jail", text));
    }
    let walls = walls?;
    let landlock = if walls.landlock > 0 {
        format!(", with Landlock {}", walls.landlock)
    } else {
        String::new()
    };
    findings.push((Level::Ok, "jail", format!("{walls}: a test jail held{landlock}")));
    let enforcement = walls.enforcement();
    let level = if config.strict { Level::Problem } else { Level::Warning };
    findings
        .extend(enforcement.lacks.iter().map(|lack| (level, "not enforced", lack.loss().into())));
    findings.extend(
        enforcement.refuses.iter().map(|grant| (Level::Warning, "refused", grant.to_string())),
    );
    if flag.is_none() && !config.jail.outer_wall.is_empty() {
        let Probe { failures, walls } = backend::probe(cli.store, &config, Walls::OUTER);
        match walls {
            Some(walls) => {
                findings.push((Level::Ok, "outer wall", format!("{walls}: a test jail held")))
            }
            None => {
                findings.extend(failures.iter().map(|(name, error)| {
                    (Level::Problem, "outer wall", format!("{name}: {error:#}"))
                }))
            }
        }
    }
    Some(walls)
}
