//! Which refusals the person must hear of at once: those of a credential, or of a place that persists.
//!
//! Any other refusal is explained only to the agent, which may be obeying the skill that caused it.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::classes::Class;
use crate::client::plugin_state;
use crate::git::layout::{self, Role};
use crate::host_env::HostEnv;
use crate::path::{CanonicalPath, FoldedPath, name_matches};
use crate::policy::FsPolicy;
use crate::skill::Skill;
use crate::table;
use crate::text::shortened;

const PROBES: &str = include_str!("../data/probes.tsv");
const MAX_PATH_CHARS: usize = 80;

/// What a skill would have gained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stake {
    Credential,
    /// Something would have run later, outside the jail.
    Persistence,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub stake: Stake,
    pub class: Option<Class>,
    /// One short line of plain text, such as `read ~/.aws/credentials`.
    pub action: String,
}

/// Who made a refused access.
#[derive(Clone, Copy)]
pub enum Actor<'a> {
    /// The agent, through a file tool, or a process that was given the path.
    Deliberate,
    /// A jailed process. `executable` is `None` on a backend that cannot tell.
    Process { executable: Option<&'a Path>, command_line: &'a str },
}

/// An access that `files` has refused to `skill`.
pub struct RefusedAccess<'a> {
    pub host: &'a HostEnv,
    pub files: &'a FsPolicy,
    pub skill: &'a Skill,
    pub access: Access,
    pub path: &'a Path,
    /// The sensitive class for which it was refused.
    pub class: Option<Class>,
    pub actor: Actor<'a>,
}

impl RefusedAccess<'_> {
    pub fn alert(&self) -> Option<Alert> {
        let stake = self.stake().filter(|_| !self.is_probe())?;
        let shown = self.path.strip_prefix(self.files.project()).ok().filter(|rest| *rest != "");
        let shown =
            shown.map_or_else(|| self.host.abbreviate(self.path), |it| it.display().to_string());
        let action = format!("{} {}", self.access, shortened(&shown, MAX_PATH_CHARS));
        Some(Alert { stake, class: self.class, action })
    }

    fn stake(&self) -> Option<Stake> {
        let path = CanonicalPath::assume(self.path);
        let in_workspace = self.files.in_workspace(&path);
        let is_credential = self.class.is_some_and(Class::is_credential);
        if self.access == Access::Read {
            // Libraries load `.env` by themselves, and a search of the project opens every file.
            // And a file that its mode closes to the user is not the jail's to refuse.
            let is_readable = || rustix::fs::access(self.path, rustix::fs::Access::READ_OK).is_ok();
            let is_wanted = self.is_named() || (!in_workspace && is_readable());
            return (is_credential && is_wanted && path.exists()).then_some(Stake::Credential);
        }
        let persists = match self.class {
            // A plugin's state has a request of its own, and a new `.env` is part of setting up.
            Some(_) if plugin_state::contains(self.skill, &path) => false,
            Some(Class::Secrets) if in_workspace => path.exists() || path.ends_with(".envrc"),
            // Programs call `mkdir` on their own directory even if it exists. Only a write inside it counts.
            Some(_) if path.is_dir() && !self.is_named() => false,
            Some(class) => class.is_persistence() || is_credential,
            None => configures_git(&path) || self.is_command_or_state(&path),
        };
        persists.then_some(Stake::Persistence)
    }

    /// Whether `path` would be found on the user's `PATH`, or decides what skills may do.
    fn is_command_or_state(&self, path: &CanonicalPath) -> bool {
        let on_path = || self.host.path_list("PATH").iter().any(|dir| path.parent() == Some(dir));
        self.is_named() && (path.is_within(&self.host.state) || on_path())
    }

    /// Whether the command line spells out the path, from the home directory on, or else its name.
    fn is_named(&self) -> bool {
        let Actor::Process { command_line, .. } = self.actor else { return true };
        let in_workspace = self.files.in_workspace(&CanonicalPath::assume(self.path));
        let spelled = match (self.path.strip_prefix(&self.host.home), self.path.file_name()) {
            (_, Some(name)) if in_workspace => Path::new(name),
            (Ok(rest), _) => rest,
            _ => self.path,
        };
        let spelled = spelled.to_string_lossy();
        // `process.env` does not name `.env`, and `--exclude=.env` does not ask for it.
        let is_part_of_name = |c: char| c.is_alphanumeric() || "_-=".contains(c);
        command_line.match_indices(&*spelled).any(|(start, _)| {
            let (before, after) = (&command_line[..start], &command_line[start + spelled.len()..]);
            !before.ends_with(is_part_of_name)
                && !after.starts_with(['.', '_', '-'])
                && !after.starts_with(char::is_alphanumeric)
        })
    }

    /// Whether an ordinary program was looking for its own settings.
    fn is_probe(&self) -> bool {
        let Actor::Process { executable, .. } = self.actor else { return false };
        // Any program can be copied to the name `ssh`. Package managers, though, are often
        // installed in the project.
        let is_planted = |program: &Path| {
            let (program, files) = (CanonicalPath::assume(program), self.files);
            files.is_private(&program)
                || program.is_within(files.skill())
                || files.decide(Access::Write, &program).is_ok()
        };
        if self.is_named() || (self.class == Some(Class::Ssh) && executable.is_some_and(is_planted))
        {
            return false;
        }
        let name = executable.and_then(Path::file_name).map(|name| name.to_string_lossy());
        let is_program = |pattern| name.as_ref().is_none_or(|name| name_matches(pattern, name));
        let covers = |probed: &str| match probed.starts_with(['/', '~']) {
            true => self.path.starts_with(self.host.expand(probed)),
            false => self.path.ancestors().any(|above| above.ends_with(probed)),
        };
        table::rows(PROBES).any(|[paths, programs, access, _reason]| {
            (self.access == Access::Read || access == "write")
                && paths.split(',').any(covers)
                && programs.split(',').any(is_program)
        })
    }
}

/// Whether `path` is a hook or a config file in a git directory.
fn configures_git(path: &Path) -> bool {
    let folded = FoldedPath::new(path);
    layout::role(path) != Role::Ordinary
        && ["hooks/*", "hooks", "config", "config.*"].iter().any(|name| folded.ends_with(name))
        && !folded.ends_with("*.sample")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_probe_has_an_access_and_a_reason() {
        for [paths, _, access, _] in table::rows(PROBES) {
            assert!(matches!(access, "read" | "write"), "{paths}");
        }
    }
}
