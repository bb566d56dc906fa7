//! The changes that `setup` would make. They are shown first, and then made together.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use skilljail_core::authorize::check_approvals_are_the_users;
use skilljail_core::client::managed::ManagedSettings;
use skilljail_core::client::settings_edit::SettingsText;
use skilljail_core::client::wrapper::SetupPaths;
use skilljail_core::client::{Plugin, Settings, paths, vars};
use skilljail_core::input::read_optional;
use skilljail_core::skill::key_of;
use skilljail_core::text::{listed, printable};
use skilljail_core::workspace::Workspace;

use super::copies::StagedCopy;
use super::{FileEdits, SettingsFile, Setup, write_atomically};
use crate::{Result, Store, StoreError};

pub struct Plan<'a> {
    pub(super) store: Store<'a>,
    pub(super) workspace: Workspace,
    /// The record as it was read. If that has changed by the time of `apply`, the plan is void.
    recorded: Option<Setup>,
    pub(super) record: Setup,
    files: BTreeMap<PathBuf, (SettingsFile, SettingsText)>,
    pub(super) staged: Vec<StagedCopy>,
    /// The names of the copies to delete.
    pub(super) removed: Vec<String>,
    pub(super) turns_on_always_jail: bool,
    /// A paragraph for each change but those to settings files.
    pub(super) changes: Vec<String>,
    /// A line for each key that is set, by its file.
    edits: BTreeMap<PathBuf, Vec<String>>,
    /// The plugins whose code a yes would accept.
    pub offered: Vec<Plugin>,
    /// A line for each thing that cannot be done, with the reason.
    pub skipped: Vec<String>,
}

pub(super) fn left_as_it_is(path: &Path, cause: impl ToString) -> StoreError {
    StoreError::file(path, cause, "it was left as it is")
}

impl<'a> Plan<'a> {
    pub fn new(store: Store<'a>, workspace: Workspace) -> Result<Self> {
        check_approvals_are_the_users(store.machine, workspace.project()).map_err(|error| {
            StoreError::file(&store.machine.state, error, "nothing was changed")
        })?;
        let recorded = store.setup_record()?;
        Ok(Self {
            record: recorded.clone().filter(|it| !it.is_undone()).unwrap_or_default(),
            store,
            workspace,
            recorded,
            files: BTreeMap::new(),
            staged: Vec::new(),
            removed: Vec::new(),
            turns_on_always_jail: false,
            changes: Vec::new(),
            edits: BTreeMap::new(),
            offered: Vec::new(),
            skipped: Vec::new(),
        })
    }

    pub(super) fn file(&mut self, path: &Path) -> Result<&SettingsText> {
        if !self.files.contains_key(path) {
            let file = SettingsFile::open(path).map_err(|it| left_as_it_is(path, it))?;
            let text = SettingsText::parse(&file.before).map_err(|it| left_as_it_is(path, it))?;
            self.files.insert(path.into(), (file, text));
        }
        Ok(&self.files[path].1)
    }

    /// Sets one key of a settings file, and records how to put it back.
    pub(super) fn set(&mut self, file: &Path, path: &[&str], value: Value) -> Result<()> {
        let edit = self.file(file)?.set(path, value).map_err(|it| left_as_it_is(file, it))?;
        let Some(edit) = edit else { return Ok(()) };
        // A plugin's options can hold a token.
        let shown = if edit.after.is_object() {
            "a copy of the original's".into()
        } else {
            edit.after.to_string()
        };
        self.edits
            .entry(file.into())
            .or_default()
            .push(printable(format!("{}: {shown}", path.join("."))));
        let new = || FileEdits { was_missing: !file.exists(), edits: Vec::new() };
        self.record.files.entry(file.into()).or_insert_with(new).edits.push(edit);
        Ok(())
    }

    /// Undoes what [`Self::set`] has done to the key at `path`.
    pub(super) fn put_back(&mut self, file: &Path, path: &[&str]) -> Result<()> {
        let Some(recorded) = self.record.files.get_mut(file) else { return Ok(()) };
        let edits = Vec::from_iter(recorded.edits.extract_if(.., |edit| edit.path == path));
        if !edits.is_empty() && file.exists() {
            let text = self.file(file)?;
            edits.iter().rev().for_each(|edit| text.revert(edit));
            let line = printable(format!("{}: as it was", path.join(".")));
            self.edits.entry(file.into()).or_default().push(line);
        }
        Ok(())
    }

    /// Whether `setup` has set the key at `path` in `file`.
    pub(super) fn has_set(&self, file: &Path, path: &[&str]) -> bool {
        self.record.files.get(file).is_some_and(|it| it.edits.iter().any(|edit| edit.path == path))
    }

    /// Has the client load the pinned copies, and start the user's hooks through the wrapper.
    pub fn install_wrapper(&mut self) -> Result<()> {
        let host = self.store.machine;
        let (ours, user) = (SetupPaths::new(host), Settings::of_user(host));
        if !ours.are_usable() {
            let hint = "set CLAUDE_CONFIG_DIR to a folder whose path has none of them";
            return Err(StoreError::file(&ours.root, "its path has a `:`, a `$` or a ` -`", hint));
        }
        if let Some(file) = ManagedSettings::read(host).forbidding_plugin_dirs() {
            let cause = "its `disableSideloadFlags` would keep the client from starting with SkillJail's copies";
            return Err(StoreError::file(Path::new(&file), cause, "ask an administrator"));
        }
        let [wrapper, plugins] = [&ours.wrapper, &ours.plugins].map(|it| it.to_string_lossy());
        // The setting replaces a variable from the user's shell, so that value is carried over too.
        let current = |name| user.variable(name).or(host.var(name)).unwrap_or_default();
        if !current(vars::SHELL_PREFIX).is_empty() && current(vars::SHELL_PREFIX) != wrapper {
            self.record.earlier_prefix = Some(current(vars::SHELL_PREFIX).into());
        }
        let mut dirs =
            Vec::from_iter(current(vars::PLUGIN_DIRS).split(':').filter(|it| !it.is_empty()));
        if !dirs.contains(&&*plugins) {
            dirs.push(&plugins);
        }
        let file = paths::user_settings(host);
        self.set(&file, &["env", vars::SHELL_PREFIX], wrapper.as_ref().into())?;
        self.set(&file, &["env", vars::PLUGIN_DIRS], dirs.join(":").into())?;
        let wrapped = self.file(&file)?.wrap_hooks(&wrapper);
        if !wrapped.is_empty() {
            let line = format!("hooks: start {} through that file too", listed(wrapped, 8));
            self.edits.entry(file).or_default().push(line);
        }
        if self.recorded.as_ref().is_none_or(Setup::is_undone) {
            self.changes.push("Run your own hooks and status line in the project's jail, once a skill has changed that project. List any that need more under [hooks] trusted in config.toml.".into());
        }
        self.record.was_in_settings = user.mentions_skilljail();
        Ok(())
    }

    pub fn has_always_jail(&self) -> Result<bool> {
        Ok(self.turns_on_always_jail || self.store.always_jails()?)
    }

    pub fn turns_off_originals(&self) -> bool {
        self.record.plugins.values().any(|plugin| plugin.replaces)
    }

    /// Empty if there is nothing to change.
    pub fn summary(&self) -> String {
        let of_file = |(file, lines): (&PathBuf, &Vec<String>)| {
            format!(
                "Change {}:\n{}",
                self.store.machine.show(file),
                crate::approval::indented("  ", lines)
            )
        };
        let paragraphs = self.changes.iter().cloned().chain(self.edits.iter().map(of_file));
        paragraphs.map(|it| format!("{}\n", it.trim_end())).collect()
    }

    /// The settings are written last, each by one rename, so they never name what is not there.
    pub fn apply(mut self, session: Option<&str>) -> Result<()> {
        let (store, ours) = (self.store, SetupPaths::new(self.store.machine));
        self.record.programs.clone_from(&store.machine.install);
        self.record.state = store.machine.state.to_path_buf();
        let script = ours.script(store.machine, self.record.earlier_prefix.as_deref());
        let is_installed = read_optional(&ours.wrapper).as_ref() == Some(&script);
        let is_done = self.staged.is_empty() && self.edits.is_empty() && !self.turns_on_always_jail;
        if is_installed && is_done && self.recorded.as_ref() == Some(&self.record) {
            return Ok(());
        }
        let _lock = store.lock_setup()?;
        if store.setup_record()? != self.recorded {
            return Err(StoreError::file(&ours.record, "it has just changed", "try again"));
        }
        self.files.retain(|path, _| self.edits.contains_key(path));
        for (path, (file, text)) in &self.files {
            file.check(&text.text()).map_err(|error| left_as_it_is(path, error))?;
        }
        let is_first = self.recorded.as_ref().is_none_or(Setup::is_undone);
        if is_first {
            store.start_afresh(&ours)?;
        }
        if !is_installed || is_first {
            store.install_programs(&ours, &script)?;
        }
        let outcome = self.write(session);
        if outcome.is_err() && is_first {
            let _ = store.revert_setup(None);
        }
        outcome
    }

    fn write(&mut self, session: Option<&str>) -> Result<()> {
        let store = self.store;
        self.install_copies(session)?;
        store.save_setup(&self.record)?;
        // This comes before the settings turn the client's sandbox off, so one of the two always holds.
        if self.turns_on_always_jail {
            store.set_always_jail(true)?;
        }
        for (path, (file, text)) in &self.files {
            let backup = store.backup_of(path);
            if !backup.exists() {
                write_atomically(&backup, &file.before, 0o600).map_err(StoreError::io(&backup))?;
            }
            file.replace(&text.text()).map_err(|error| left_as_it_is(path, error))?;
        }
        Ok(())
    }
}

impl Drop for Plan<'_> {
    /// A plan that was only shown leaves no directory behind.
    fn drop(&mut self) {
        self.staged.clear();
        let (ours, host) = (SetupPaths::new(self.store.machine), self.store.machine);
        let _ = [ours.staging, ours.root, host.standalone()].iter().try_for_each(fs::remove_dir);
    }
}

impl Store<'_> {
    pub(super) fn backups(&self) -> PathBuf {
        self.path("settings-before-setup")
    }

    /// The text that a settings file had before its first change. It can hold secrets, so it is in
    /// the state directory, which no jail reads.
    pub(super) fn backup_of(&self, file: &Path) -> PathBuf {
        self.backups().join(key_of(&file.to_string_lossy()))
    }

    fn start_afresh(&self, ours: &SetupPaths) -> Result<()> {
        let _ = [self.backups(), ours.plugins.clone()].map(fs::remove_dir_all);
        crate::create_private_dir(&ours.plugins)?;
        // An undo journal can be older than the list of changed projects.
        let journals = skilljail_undo::list_journals(self);
        journals.iter().try_for_each(|journal| self.mark_changed(&journal.header.project.0))
    }

    fn install_programs(&self, ours: &SetupPaths, script: &str) -> Result<()> {
        let install = || {
            fs::create_dir_all(&ours.spare)?;
            let temp = tempfile::NamedTempFile::new_in(&ours.spare)?.into_temp_path();
            fs::copy(self.machine.install.join("skilljail"), &temp)?;
            temp.persist(ours.spare.join("skilljail")).map_err(|error| error.error)?;
            write_atomically(&ours.wrapper, script, 0o755)
        };
        install().map_err(StoreError::io(&ours.root))
    }
}
