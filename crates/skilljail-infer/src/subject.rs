//! What `drafter` is asked to read: a skill, or a plugin's own code.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::Skill;
use skilljail_core::text::printable;

/// Its paths need not be UTF-8, which a serialized `Skill` would require.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subject {
    name: String,
    root: OsString,
    plugin: Option<OsString>,
    /// The directories and the file outside `root` that are approved with the skill.
    shared: Vec<OsString>,
    /// For a plugin, the commands that it has the client run.
    pub(crate) commands: Option<Vec<DeclaredCommand>>,
}

/// A hook, a server or a helper of a plugin's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeclaredCommand {
    /// The file that declares it, relative to the plugin's root.
    pub file: String,
    pub line: usize,
    /// The whole command, as a shell would take it.
    pub script: String,
}

impl Subject {
    pub fn of_skill(skill: &Skill) -> Self {
        let linked = Some(skill.instructions_file()).filter(|file| file.is_symlink());
        let linked = linked.and_then(|file| CanonicalPath::resolve(&file).ok());
        let linked = linked.filter(|it| it.is_file() && it.extension() == Some("md".as_ref()));
        let shared = skill.shared_dirs().into_iter().chain(linked);
        Self {
            name: skill.name.clone(),
            root: skill.root.as_os_str().into(),
            plugin: skill.plugin.as_ref().map(|plugin| plugin.as_os_str().into()),
            shared: shared.map(|path| path.as_os_str().into()).collect(),
            commands: None,
        }
    }

    pub fn of_plugin(name: &str, root: &CanonicalPath, commands: Vec<DeclaredCommand>) -> Self {
        let (name, root) = (printable(name), OsString::from(root.as_os_str()));
        let plugin = Some(root.clone());
        Self { name, root, plugin, shared: Vec::new(), commands: Some(commands) }
    }

    /// The skill, or one that stands for the plugin.
    pub fn skill(&self) -> Skill {
        Skill {
            id: self.name.clone(),
            name: self.name.clone(),
            root: CanonicalPath::assume(&self.root),
            found_at: self.root.clone().into(),
            plugin: self.plugin.as_ref().map(CanonicalPath::assume),
        }
    }

    /// All that `drafter` needs to read for it.
    pub fn readable(&self) -> impl Iterator<Item = CanonicalPath> {
        [&self.root].into_iter().chain(&self.plugin).chain(&self.shared).map(CanonicalPath::assume)
    }

    pub(crate) fn shared(&self) -> impl Iterator<Item = &Path> {
        self.shared.iter().map(Path::new)
    }

    /// The directory that the files in its evidence are relative to.
    pub fn base(&self) -> PathBuf {
        let root = Path::new(&self.root);
        root.parent().filter(|_| root.is_file()).unwrap_or(root).into()
    }
}
