//! `doctor`: tests a real jail, and looks for settings that get in SkillJail's way.

use std::fs::DirEntry;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use skilljail_core::authorize::check_project_does_not_move_state;
use skilljail_core::backend::Backend;
use skilljail_core::ceiling::{self, Ceiling};
use skilljail_core::client::managed::ManagedSettings;
use skilljail_core::client::names::{PRODUCT, PROGRAM};
use skilljail_core::client::{paths, settings_check};
use skilljail_core::diagnostics;
use skilljail_core::input::{list_dir, read_optional};
use skilljail_core::text::printable;
use skilljail_jail::{BackendConfig, JailError, apparmor};
use skilljail_runner::backend::{self, Probe};
use skilljail_runner::host_checks;
use skilljail_store::config::Config;

use super::install::check_program;
use crate::context::CliContext;

const PROFILE_FILE: &str = "/etc/apparmor.d/skilljail";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Problem,
}

#[derive(Serialize)]
struct Check {
    level: Level,
    name: &'static str,
    detail: String,
}

#[derive(Default, Serialize)]
struct Checks(Vec<Check>);

impl Checks {
    fn add(&mut self, level: Level, name: &'static str, detail: impl Into<String>) {
        self.0.push(Check { level, name, detail: detail.into() });
    }

    fn add_each<T>(
        &mut self,
        level: Level,
        name: &'static str,
        details: impl IntoIterator<Item = T>,
    ) where
        T: Into<String>,
    {
        details.into_iter().for_each(|detail| self.add(level, name, detail));
    }

    fn add_result(&mut self, name: &'static str, result: Result<String>) {
        match result {
            Ok(detail) => self.add(Level::Ok, name, detail),
            Err(error) => self.add(Level::Problem, name, format!("{error:#}")),
        }
    }

    fn add_failures(&mut self, level: Level, name: &'static str, probe: &Probe) {
        let failures =
            probe.failures.iter().map(|(backend, error)| format!("{backend}: {error:#}"));
        self.add_each(level, name, failures);
    }

    fn to_text(&self) -> String {
        let line = |Check { level, name, detail }: &Check| {
            let level = match level {
                Level::Ok => "ok",
                Level::Warning => "warning",
                Level::Problem => "PROBLEM",
            };
            format!("{level:<8}{name}: {detail}\n")
        };
        self.0.iter().map(line).collect()
    }
}

pub fn doctor(cli: &CliContext, flag: Option<Backend>) -> Result<bool> {
    let (host, mut checks) = (cli.host(), Checks::default());
    let (config, state) = match cli.store.config() {
        Ok(config) => (config, Ok(host.show(&host.state))),
        Err(error) => (Config::default(), Err(error.into())),
    };
    let backend = check_jail(cli, &config, flag, &mut checks);
    if backend.is_some() && flag.is_none() && !config.jail.outer_wall.is_empty() {
        check_container(cli, &config, &mut checks);
    }

    let project = cli.workspace().map(|workspace| workspace.project().to_path_buf());
    let settings_dir = project.as_ref().unwrap_or(&cli.cwd).clone();
    checks.add_result("hooks", check_program(host).map(|()| host.show(&host.install)));
    checks.add_each(Level::Problem, "session", session_not_set_up(cli));
    checks.add_result("workspace", project.map(|project| host.show(&project)));
    checks.add_result("state", state);
    checks.add_each(Level::Problem, "disk", host_checks::full_state_disk(host));
    checks.add_each(Level::Warning, "disk", host_checks::full_disk(host, &settings_dir));
    checks.add_each(Level::Warning, "state", host_checks::noexec_state(host));
    let debug_log = diagnostics::file(host);
    if debug_log.exists() {
        let detail = format!("{}; attach it to a bug report", host.show(&debug_log));
        checks.add(Level::Ok, "debug log", detail);
    }

    check_ceiling(&mut checks);
    let catalog = cli.catalog();
    let managed = ManagedSettings::read(host);
    let enforced = managed.enforcing_file().map(|file| format!("{file} turns SkillJail on"));
    checks.add_each(Level::Ok, "managed settings", enforced);
    checks.add_each(Level::Problem, "managed settings", managed.problems());
    checks.add_each(
        Level::Problem,
        "settings",
        settings_check::problems(host, &settings_dir, &managed),
    );
    checks.add_each(Level::Warning, "not installed", cli.not_installed(&settings_dir));
    let moved = check_project_does_not_move_state(host, &settings_dir).err();
    checks.add_each(Level::Problem, "settings", moved.map(|error| error.to_string()));
    let other_hooks = settings_check::other_bash_hooks(host, &settings_dir, &catalog);
    checks.add_each(Level::Warning, "other hook", other_hooks);
    checks.add_each(Level::Warning, "skill", catalog.warnings());

    let client = cli.client().with_pinned(host, &cli.store.pinned_for(&settings_dir));
    match cli
        .store
        .unjailed_code(&client)
        .and_then(|it| Ok((it, cli.store.setup_notices(&client)?)))
    {
        Ok((unjailed, notices)) => {
            checks.add_each(Level::Warning, "no jail", unjailed);
            checks.add_each(Level::Warning, "setup", notices);
        }
        // A broken config.toml has been reported already.
        Err(_) if cli.store.config().is_err() => {}
        Err(error) => checks.add(Level::Problem, "setup", error.to_string()),
    }

    let is_healthy = checks.0.iter().all(|check| check.level != Level::Problem);
    let jail = backend.map(|it| {
        json!({"backend": it.backend, "broker": it.broker, "landlock": it.landlock, "enforcement": it.enforcement()})
    });
    cli.report(json!({"ok": is_healthy, "jail": jail, "checks": checks}), checks.to_text());
    Ok(is_healthy)
}

/// Only a `SessionStart` hook can connect the client's shell to the jail.
fn session_not_set_up(cli: &CliContext) -> Option<String> {
    let session = cli.session.as_ref()?;
    let mut env_files = list_dir(paths::session_env(cli.host(), &session.id));
    env_files.extend(cli.client().env_file.clone());
    let holds_shim = |text: String| text.contains(&session.env_file_snippet());
    let is_set_up = env_files.iter().filter_map(read_optional).any(holds_shim);
    (!is_set_up).then(|| format!(
        "this session began before SkillJail was installed or updated, so a skill's commands cannot run in it; type /clear, or quit {PRODUCT} and start it again with `{PROGRAM} --continue`"
    ))
}

/// Probes the backends again, ignoring the cache, so that a fix to the system is noticed.
fn check_jail(
    cli: &CliContext,
    config: &Config,
    flag: Option<Backend>,
    checks: &mut Checks,
) -> Option<BackendConfig> {
    let probe = backend::probe(cli.store, config, &backend::preferences(config, None, flag));
    let level = if probe.passed.is_some() { Level::Warning } else { Level::Problem };
    checks.add_failures(level, "jail", &probe);
    let mut causes = probe.failures.iter().filter_map(|(_, it)| it.downcast_ref::<JailError>());
    if causes.any(JailError::is_about_namespaces) {
        let profile = apparmor::userns_profile(&cli.host().install.join("skilljail"));
        let advice = host_checks::namespaces_switched_off().unwrap_or_else(|| format!(
            "on Ubuntu, save this as {PROFILE_FILE} and run `sudo apparmor_parser -r {PROFILE_FILE}`; then run doctor again:\n\n{profile}"
        ));
        checks.add(Level::Warning, "for the native jail", advice);
    }

    if !probe.passed.as_ref().is_some_and(|backend| backend.broker) {
        checks.add_each(Level::Warning, "for the broker", host_checks::ptrace_restricted());
    }

    let backend = probe.passed?;
    let landlock = match backend.landlock {
        0 => String::new(),
        abi => format!(", with Landlock {abi}"),
    };
    checks.add(Level::Ok, "jail", format!("{backend}: a test jail held{landlock}"));
    let enforcement = backend.enforcement();
    let level = if config.strict { Level::Problem } else { Level::Warning };
    checks.add_each(level, "not enforced", enforcement.lacks.iter().map(|lack| lack.loss()));
    checks.add_each(Level::Warning, "direct reads", host_checks::direct_reads(config, &backend));
    checks.add_each(Level::Warning, "refused", enforcement.refuses.iter().map(ToString::to_string));
    Some(backend)
}

fn check_ceiling(checks: &mut Checks) {
    let ceiling = match Ceiling::load() {
        Ok(ceiling) if ceiling.is_set() => ceiling,
        Ok(_) => return checks.add_each(Level::Problem, "ceiling", misnamed_ceilings()),
        Err(error) => return checks.add(Level::Problem, "ceiling", error.to_string()),
    };
    let keys = ceiling.describe();
    let keys = if keys.is_empty() { "no limit".into() } else { keys.join("; ") };
    checks.add(Level::Ok, "ceiling", format!("{} sets {keys}", ceiling::FILE));
    if ceiling.limits_rules() && ceiling.allows_unjailed() {
        let detail = "`hosts` and `classes` do not bind what a user runs with no jail; `unjailed = false` rules that out";
        checks.add(Level::Warning, "ceiling", detail);
    }
}

/// A message for each file that an administrator may have meant to be the ceiling.
fn misnamed_ceilings() -> impl Iterator<Item = String> {
    let entries = Path::new(ceiling::FILE).parent().and_then(|dir| dir.read_dir().ok());
    let is_alike = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        name.contains("polic") || name.ends_with(".toml")
    };
    entries.into_iter().flatten().flatten().filter(is_alike).map(|entry| {
        let file = printable(entry.path().display());
        format!("{file} is not read, so there is no ceiling; ask an administrator to rename it to {}, or to remove it", ceiling::FILE)
    })
}

/// Tests the backends of the skills that `jail.outer_wall` names.
fn check_container(cli: &CliContext, config: &Config, checks: &mut Checks) {
    let probe = backend::probe(cli.store, config, BackendConfig::CONTAINERS);
    match &probe.passed {
        Some(backend) => {
            checks.add(Level::Ok, "outer wall", format!("{backend}: a test jail held"))
        }
        None => checks.add_failures(Level::Problem, "outer wall", &probe),
    }
}
