//! `skilljail setup`: jails plugins' code and the user's hooks, by changing the client's settings.
//!
//! A [`Plan`] works out each change before any is made. The [`Setup`] record says what was changed,
//! for the wrapper and for an undo. It is kept beside the pinned copies, so it outlasts the state
//! directory.

mod always_jail;
mod code_summary;
mod copies;
mod plan;
mod plugins;
mod report;
mod settings_file;
mod switches;
mod undo;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilljail_core::client::originals::switch_in;
use skilljail_core::client::settings_edit::KeyEdit;
use skilljail_core::client::wrapper::SetupPaths;
use skilljail_core::host_env::HostEnv;
use skilljail_core::manifest::Manifest;

pub use plan::Plan;
pub use plugins::Accept;
pub use settings_file::{SettingsFile, write_atomically};

use crate::{Result, Store, stored};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    /// The directory of the programs that the wrapper starts.
    programs: PathBuf,
    /// The state directory that has the approvals of the copies' code.
    state: PathBuf,
    /// Whether the user's settings had SkillJail's plugin or its hooks. If they no longer do, it was removed.
    was_in_settings: bool,
    /// The user's own shell prefix, through which unjailed commands still go.
    pub earlier_prefix: Option<String>,
    /// By the plugin's name.
    pub plugins: BTreeMap<String, PinnedPlugin>,
    files: BTreeMap<PathBuf, FileEdits>,
    /// The rules of the client's sandbox, each with its project, or `None` for the user's.
    sandboxes: Vec<(Option<PathBuf>, Manifest)>,
    turned_on_always_jail: bool,
    /// Set by an undo: the processes of the clients that may still start the wrapper.
    undone_while: Option<Vec<i32>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct FileEdits {
    was_missing: bool,
    edits: Vec<KeyEdit>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PinnedPlugin {
    /// The original's key in the client's settings.
    pub key: String,
    pub origin: String,
    pub code: CodeStatus,
    /// The original's directory, and its fingerprint when the copy was made.
    source: PathBuf,
    fingerprint: String,
    /// The fingerprint of a newer original, which waits to be accepted. It is empty if that
    /// original could not be copied.
    update: Option<String>,
    /// The original is turned off. One with no code is only shadowed, and stays on.
    replaces: bool,
    /// The projects that it is on in. Empty if it is on everywhere.
    projects: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CodeStatus {
    /// The plugin has none.
    #[default]
    None,
    /// Nobody has accepted it, so the copy is without it.
    Withheld,
    /// The copy has it. The hash is that of the copy's files.
    Accepted { tree_sha256: String, is_trusted: bool },
}

impl PinnedPlugin {
    /// Whether the user has uninstalled the original. A session that starts before SkillJail has
    /// noticed still loads the copy.
    pub fn is_uninstalled(&self, host: &HostEnv, project: &Path) -> bool {
        self.replaces && self.projects.is_empty() && switch_in(host, project, &self.key).is_none()
    }

    pub fn has_update(&self) -> bool {
        self.update.is_some()
    }
}

impl Setup {
    pub fn is_undone(&self) -> bool {
        self.undone_while.is_some()
    }

    /// Whether SkillJail has taken over from the client's sandbox anywhere.
    pub fn has_replaced_sandbox(&self) -> bool {
        !self.sandboxes.is_empty()
    }

    pub(crate) fn sandbox_rules(&self, project: &Path) -> impl Iterator<Item = &Manifest> {
        let applies = move |of: &Option<PathBuf>| of.as_ref().is_none_or(|it| it == project);
        self.sandboxes.iter().filter(move |(of, _)| applies(of)).map(|(_, rules)| rules)
    }
}

impl Store<'_> {
    /// The record, also of a setup that has been undone and whose files are still in use.
    pub fn setup_record(&self) -> Result<Option<Setup>> {
        let hint = "restore it from a backup, or take SkillJail's entries out of `env` and `enabledPlugins` in settings.json, and remove its folder";
        stored::load(&SetupPaths::new(self.machine).record, hint)
    }

    /// `None` before `setup`, and after its undo.
    pub fn setup(&self) -> Result<Option<Setup>> {
        Ok(self.setup_record()?.filter(|setup| !setup.is_undone()))
    }

    fn save_setup(&self, setup: &Setup) -> Result<()> {
        stored::save(&SetupPaths::new(self.machine).record, setup)
    }

    /// Held while the record, the copies or the settings are changed.
    fn lock_setup(&self) -> Result<File> {
        stored::flock(&self.path("setup.lock"))
    }
}
