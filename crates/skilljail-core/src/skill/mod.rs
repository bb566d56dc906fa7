//! A skill on disk: its identity, the hash of its files, and the manifest that applies to it.

mod digest;
mod hash;
mod listing;
mod oversized;
mod shared_dirs;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use digest::{ChangeKind, Digest, FileChange, HashedFile, UNHASHED};
pub use hash::sha256;
pub(crate) use listing::{Listing, is_left_out_of_searches};

use crate::client::names::{self, PRODUCT};
use crate::client::paths;
#[allow(deprecated)]
pub use crate::compat::{Catalog, Plugin, Written, mentions};
use crate::host_env::HostEnv;
use crate::input;
use crate::manifest::{Frontmatter, Manifest, ManifestError, SIDECAR};
use crate::path::CanonicalPath;
use crate::text::printable;
use crate::workspace::Workspace;

/// The name of [`Skill::project_jail`]. `skilljail grant` accepts it in place of `'*'`.
pub const PROJECT_JAIL: &str = "this-project";
pub const INSTRUCTIONS: &str = "SKILL.md";
/// Ends an ID that stands for hooks and servers. No real skill's ID has a `//` in it.
const CODE_ID: &str = "//code";
const MAX_INSTRUCTIONS_BYTES: u64 = 2 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SkillError {
    #[error("no skill is called `{0}` here; give its name as {PRODUCT} shows it, or its folder")]
    Unknown(String),
    #[error("several folders of this project have a skill called `{0}`; rename all but one")]
    Ambiguous(String),
    #[error("{0} is not a skill: it has no SKILL.md")]
    NotASkill(String),
    #[error("cannot read {0}: {1}")]
    Unreadable(String, std::io::Error),
    #[error(
        "{0} is past the limit of {1}; move what the skill does not need out of its folder, or approve it with --trust"
    )]
    TooLarge(String, &'static str),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
}

impl SkillError {
    pub(crate) fn unreadable(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |error| Self::Unreadable(printable(path.display()), error)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skill {
    /// The client's name for it, such as `pdf` or `superpowers:brainstorming`.
    pub name: String,
    /// `MARKETPLACE/PLUGIN/NAME` for an installed plugin's skill, whose path changes with each
    /// update. Any other skill's ID is its path, since names can collide.
    pub id: String,
    /// Its directory, or for a command its one file.
    pub root: CanonicalPath,
    /// The path by which it was found, which may go through symlinks.
    pub found_at: PathBuf,
    /// The root of the plugin that ships it.
    pub plugin: Option<CanonicalPath>,
}

/// A manifest, with the file that it was read from.
#[derive(Clone, Debug)]
pub struct ManifestFile {
    pub manifest: Manifest,
    pub file: PathBuf,
}

/// A file name for an ID or a path: readable, and unique to it.
pub fn key_of(id: &str) -> String {
    let last = id.rsplit('/').next().unwrap_or_default();
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "-_".contains(*c);
    let readable: String = last.chars().filter(is_plain).take(40).collect();
    format!("{readable}-{}", &sha256(id.as_bytes())[..24])
}

/// See [`Skill::is_code`].
pub fn is_id_of_code(id: &str) -> bool {
    id.ends_with(CODE_ID)
}

impl Skill {
    /// A file name for this skill: readable, and unique to its identity.
    pub fn key(&self) -> String {
        key_of(&self.id)
    }

    /// The personal or project skill that will be in `directory`, which need not exist yet.
    pub fn to_be_written(directory: &CanonicalPath) -> Self {
        let name = printable(directory.file_name().unwrap_or_default().to_string_lossy());
        let (id, found_at) = (directory.to_string_lossy().into(), directory.to_path_buf());
        Self { name, id, root: directory.clone(), found_at, plugin: None }
    }

    /// A plugin's hooks and servers, which are approved and jailed as one more of its skills.
    pub fn code_of_plugin(plugin: &str, origin: &str, root: CanonicalPath) -> Self {
        let (name, id) = (printable(format!("{plugin}:plugin-code")), format!("{origin}{CODE_ID}"));
        Self { name, id, found_at: root.to_path_buf(), plugin: Some(root.clone()), root }
    }

    /// Stands for the user's own hooks and status line, when they run in the project's jail.
    pub fn users_hooks(host: &HostEnv) -> Self {
        Self { name: "your-hooks".into(), id: format!("*{CODE_ID}"), ..Self::project_jail(host) }
    }

    /// Stands for the project's jail, which a session is held in with no skill in play.
    pub fn project_jail(host: &HostEnv) -> Self {
        Self { name: PROJECT_JAIL.into(), ..crate::profile::any_skill(host) }
    }

    pub fn is_project_jail(&self) -> bool {
        self.id == "*"
    }

    /// Whether it stands for hooks and servers, and has no instructions.
    pub fn is_code(&self) -> bool {
        is_id_of_code(&self.id)
    }

    /// Whether its ID is its directory, and not its place in an installed plugin.
    pub fn has_path_id(&self) -> bool {
        self.id.starts_with('/')
    }

    /// Whether the client would find a personal or project skill in `directory`.
    pub fn may_be_written_in(host: &HostEnv, workspace: &Workspace, directory: &Path) -> bool {
        let projects = workspace.roots().iter().map(|root| root.join(names::SKILLS_DIR));
        projects.chain([paths::user_skills(host)]).any(|home| directory.parent() == Some(&home))
    }

    /// Whether its directory has a plugin's manifest, so that the client starts its hooks too.
    pub fn is_also_a_plugin(&self) -> bool {
        self.root.join(names::PLUGIN_DIR).exists()
    }

    /// An ID that all the skills of its plugin have, and no others.
    pub fn plugin_id(&self) -> Option<String> {
        let (root, (name, _)) = (self.plugin.as_ref()?, self.name.split_once(':')?);
        Some(if self.has_path_id() {
            format!("{}:{name}", root.display())
        } else {
            Vec::from_iter(self.id.split('/').take(2)).join("/")
        })
    }

    /// The marketplace that its plugin was installed from.
    pub fn marketplace(&self) -> Option<&str> {
        self.id.split_once('/').map(|(first, _)| first).filter(|first| !first.is_empty())
    }

    /// [`Self::key`] of its plugin, or its own if it is in none.
    pub fn owner_key(&self) -> String {
        self.plugin_id().map_or_else(|| self.key(), |id| key_of(&id))
    }

    /// Whether SkillJail itself ships it.
    pub fn is_skilljails_own(&self, host: &HostEnv) -> bool {
        self.plugin.as_deref().is_some_and(|plugin| Some(plugin) == host.plugin())
            || (self.plugin.is_none() && self.root.starts_with(host.standalone()))
    }

    /// Whether this is `/skilljail`, which a hook answers and no jail runs.
    pub fn is_skilljails_command(&self, host: &HostEnv) -> bool {
        self.is_skilljails_own(host) && self.is_command()
    }

    /// Whether one plugin ships both. Comparing roots is not enough, since a marketplace can
    /// define several plugins in one directory.
    pub fn shares_plugin_with(&self, other: &Self) -> bool {
        fn owner(skill: &Skill) -> Vec<&str> {
            let is_installed = !skill.has_path_id();
            if is_installed {
                skill.id.split('/').take(2).collect()
            } else {
                skill.name.split(':').take(1).collect()
            }
        }
        self.plugin.is_some() && self.plugin == other.plugin && owner(self) == owner(other)
    }

    /// Whether it is one file: a command, or a plugin's agent or style.
    pub fn is_command(&self) -> bool {
        self.root.is_file()
    }

    pub fn instructions_file(&self) -> PathBuf {
        if self.is_command() { self.root.to_path_buf() } else { self.root.join(INSTRUCTIONS) }
    }

    pub fn instructions(&self) -> Result<String, SkillError> {
        if self.is_code() {
            return Ok(String::new());
        }
        let file = self.instructions_file();
        let bytes = input::read_bytes(&file, MAX_INSTRUCTIONS_BYTES)
            .map_err(SkillError::unreadable(&file))?;
        Ok(input::decode(&bytes))
    }

    /// Where the user keeps a manifest of their own for this skill. It survives the skill's updates.
    pub fn users_manifest(&self, host: &HostEnv) -> PathBuf {
        host.state.join("manifests").join(self.key() + ".yaml")
    }

    /// The manifest that applies: the user's own, or else the skill's `skilljail.yaml`, or else
    /// `permissions:` in its frontmatter.
    pub fn manifest(&self, host: &HostEnv) -> Result<Option<ManifestFile>, SkillError> {
        let files = [self.users_manifest(host), self.root.join(SIDECAR)];
        if let Some(file) = files.into_iter().find(|file| file.symlink_metadata().is_ok()) {
            return Ok(Some(ManifestFile { manifest: Manifest::read(&file)?, file }));
        }
        let file = self.instructions_file();
        let manifest = Frontmatter::of(&self.instructions()?)
            .manifest()
            .map_err(|error| error.in_file(&file))?;
        Ok(manifest.map(|manifest| ManifestFile { manifest, file }))
    }
}
