//! Turns `always_jail` on, and has the project's jail take over from the client's own sandbox.

use skilljail_core::client::sandbox::{self, Import};
use skilljail_core::client::{Settings, names, paths};
use skilljail_core::manifest::Manifest;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Policy, Scope};
use skilljail_core::skill::Skill;
use skilljail_core::text::printable_whole;

use super::{Plan, SettingsFile};
use crate::{Result, Store, StoreError};

const KEY: &str = "always_jail";

impl Plan<'_> {
    pub fn turn_on_always_jail(&mut self) -> Result<()> {
        if !self.store.config()?.always_jail && !self.turns_on_always_jail {
            (self.turns_on_always_jail, self.record.turned_on_always_jail) = (true, true);
            self.changes.push(format!(
                "Set {KEY} = true in config.toml: with no skill in play, {} works in the project's jail.",
                names::AGENT
            ));
        }
        Ok(())
    }

    /// Does nothing unless the sandbox is on in this project.
    pub fn take_over_sandbox(&mut self) -> Result<()> {
        let (host, project) = (self.store.machine, self.workspace.project().to_path_buf());
        let Some(deciding) = sandbox::enabled_by(host, &project) else { return Ok(()) };
        let [user, shared, local] = Settings::all(host, &project);
        if [&user, &shared, &local].iter().all(|it| it.file != deciding.file) {
            self.skipped.push(format!(
                "{}'s own sandbox: your organisation turns it on, in {}. No jail can start inside it.",
                names::PRODUCT,
                host.show(&deciding.file)
            ));
            return Ok(());
        }
        self.changes.push(format!(
            "Take over from {}'s own sandbox, inside which no jail can start (--keep-sandbox leaves it on).",
            names::PRODUCT
        ));
        self.record.sandboxes.retain(|(of, _)| of.as_ref().is_some_and(|it| *it != project));
        let of_project = [&shared, &local].into_iter().filter(|it| it.file != user.file);
        for settings in [&user].into_iter().chain(of_project) {
            let of = (settings.file != user.file).then(|| project.clone());
            let rules = self.import(settings);
            self.record.sandboxes.push((of, rules));
        }
        if user.sandbox_enabled() == Some(true) {
            self.set(&paths::user_settings(host), &["sandbox", "enabled"], false.into())?;
        }
        if deciding.file != user.file {
            self.set(&local.file, &["sandbox", "enabled"], false.into())?;
        }
        self.turn_on_always_jail()
    }

    /// The rules of one file that a jail accepts. Each is shown, and so is each that it does not.
    fn import(&mut self, settings: &Settings) -> Manifest {
        let host = self.store.machine;
        let (Import { mut rules, mut differences }, jail) =
            (Import::of(host, settings), Skill::project_jail(host));
        for grant in rules.grants() {
            let mut alone = Manifest::default();
            alone.add(&grant);
            match Policy::resolve(&alone, Scope::new(host, &self.workspace, &jail)) {
                Ok(_) => self
                    .changes
                    .push(format!("  With no skill in play, it may {}.", grant.describe())),
                Err(_) => {
                    rules.remove(&grant);
                    differences.push(format!(
                        "`{grant}` is not carried over, since that place is protected"
                    ));
                }
            }
        }
        // Each jail reads the denials afresh.
        let denied = rules.fs.deny.drain(..).map(|it| printable_whole(&it.text));
        self.changes.extend(denied.map(|path| format!("  No jail may open {path}.")));
        self.changes.extend(differences.iter().map(|phrase| format!("  Note: {phrase}.")));
        rules
    }
}

impl Store<'_> {
    /// Changes that one line of `config.toml`. A key before the first table is a top-level one.
    pub(super) fn set_always_jail(&self, is_on: bool) -> Result<()> {
        let path = self.config_file();
        let change = || {
            let file = SettingsFile::open(&CanonicalPath::lexical(&path))?;
            let text = file.before.trim_start_matches('\u{feff}');
            let is_other = |line: &&str| {
                line.split('=').next().is_none_or(|key| !key.trim().eq_ignore_ascii_case(KEY))
            };
            let first = if is_on { format!("{KEY} = true\n") } else { String::new() };
            file.replace(&(first + &String::from_iter(text.split_inclusive('\n').filter(is_other))))
        };
        change().map_err(|error| StoreError::file(&path, error, "set `always_jail` there yourself"))
    }
}
