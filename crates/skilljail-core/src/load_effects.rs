//! What the client does for a skill while it loads it. No tool call is involved, so no jail or hook
//! can stop these effects, and the user has to approve each of them beforehand.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::client::attachments::{has_inline_shell, has_unknown_variable, mentions, substitute};
use crate::client::pinned::CopyRecord;
use crate::host_env::HostEnv;
use crate::manifest::Frontmatter;
use crate::path::CanonicalPath;
use crate::policy::{Access, FileKind, FsPolicy, Policy};
use crate::skill::{INSTRUCTIONS, Skill, SkillError};
use crate::text::printable;

/// Something that loading a skill does outside any jail. Paths are in the form shown to users.
///
/// `Display` is for people. Locks hold [`Self::to_stored`], which is also the serde form.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum LoadEffect {
    /// An `@path` attaches a file that the policy does not let the skill read.
    Attach(String),
    /// Inline shell can replace an attached path with a symlink before the client reads it.
    RedirectAttachment,
    /// The instructions file is a symlink to this file, which is not Markdown.
    LoadSymlinkTarget(String),
    /// The frontmatter has `hooks:`.
    RunHooks,
}

/// The stored form of each effect in format 1 of a lock. These strings are a file format: changing
/// one would void the approvals that hold it.
mod stored {
    pub const ATTACH: [&str; 2] = ["attach ", " to the conversation"];
    pub const REDIRECT: &str = "attach files that its own shell can first point anywhere";
    pub const LOAD: [&str; 2] = ["load ", " as its SKILL.md"];
    pub const HOOKS: &str = "run its own hooks, outside the jail";
}

impl LoadEffect {
    pub fn to_stored(&self) -> String {
        match self {
            Self::Attach(path) => stored::ATTACH.join(path),
            Self::RedirectAttachment => stored::REDIRECT.into(),
            Self::LoadSymlinkTarget(path) => stored::LOAD.join(path),
            Self::RunHooks => stored::HOOKS.into(),
        }
    }

    /// `None` for a string that is no effect's stored form, and that therefore approves nothing.
    pub fn from_stored(text: &str) -> Option<Self> {
        let between = |[prefix, suffix]: [&str; 2]| {
            text.strip_prefix(prefix)?.strip_suffix(suffix).map(String::from)
        };
        match text {
            stored::REDIRECT => Some(Self::RedirectAttachment),
            stored::HOOKS => Some(Self::RunHooks),
            _ => (between(stored::ATTACH).map(Self::Attach))
                .or_else(|| between(stored::LOAD).map(Self::LoadSymlinkTarget)),
        }
    }
}

/// Completes the sentence "The skill would ...".
impl fmt::Display for LoadEffect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Attach(path) => write!(f, "attach {path} to the conversation"),
            Self::RedirectAttachment => {
                f.write_str("attach files that its own shell can first point anywhere")
            }
            Self::LoadSymlinkTarget(path) => write!(f, "load {path} as its {INSTRUCTIONS}"),
            Self::RunHooks => f.write_str("run its own hooks, outside the jail"),
        }
    }
}

impl Serialize for LoadEffect {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_stored())
    }
}

impl<'de> Deserialize<'de> for LoadEffect {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::from_stored(&text)
            .ok_or_else(|| de::Error::invalid_value(de::Unexpected::Str(&text), &"a load effect"))
    }
}

impl Skill {
    /// The effects of loading this skill in `cwd`, sorted and without duplicates.
    ///
    /// `policy` is called only if there is an attachment to check against it.
    pub fn load_effects(
        &self,
        host: &HostEnv,
        project: &Path,
        cwd: &Path,
        policy: impl FnOnce() -> Option<Policy>,
    ) -> Result<Vec<LoadEffect>, SkillError> {
        let text = self.instructions()?;
        let mut effects = Vec::new();
        if Frontmatter::of(&text).may_have("hooks") && !CopyRecord::wraps_hooks_of(host, self) {
            effects.push(LoadEffect::RunHooks);
        }
        if let Some(target) = self.non_markdown_symlink_target() {
            effects.push(LoadEffect::LoadSymlinkTarget(host.show(&target)));
        }

        let mut attachments = Vec::new();
        let plugin_root = self.plugin.as_ref().unwrap_or(&self.root);
        for skill_dir in [&*self.found_at, &*self.root] {
            for mention in mentions(&substitute(&text, skill_dir, plugin_root, project)) {
                if has_unknown_variable(mention) {
                    effects.push(LoadEffect::Attach(printable(mention)));
                }
                // The client normalises lexically: it drops `x/..` whether or not `x` exists.
                attachments.push(CanonicalPath::lexical(cwd.join(host.expand(mention))));
            }
        }
        // Inline shell runs after this check and before the client attaches, so it can create a
        // missing path or swap one for a symlink (TOCTOU).
        let has_shell = has_inline_shell(&text);
        attachments.retain(|file| has_shell || file.exists());
        let policy = if attachments.is_empty() { None } else { policy() };
        let fs = policy.as_ref().map(|policy| &policy.files);
        for written in &attachments {
            let file = CanonicalPath::resolve(written).unwrap_or_else(|_| written.clone());
            if has_shell
                && fs.is_some_and(|fs| can_redirect(fs, written) || can_redirect(fs, &file))
            {
                effects.push(LoadEffect::RedirectAttachment);
            } else if file.exists() && !fs.is_some_and(|fs| can_read(fs, &file)) {
                effects.push(LoadEffect::Attach(printable(host.show(&file))));
            }
        }
        effects.sort();
        effects.dedup();
        Ok(effects)
    }

    /// The client follows a symlinked instructions file wherever it leads, even to a secret.
    fn non_markdown_symlink_target(&self) -> Option<CanonicalPath> {
        let file = self.instructions_file();
        let is_symlink = file.is_symlink() || (self.is_command() && self.found_at.is_symlink());
        let target = CanonicalPath::resolve(&file).ok().filter(|_| is_symlink)?;
        target.extension().is_none_or(|extension| extension != "md").then_some(target)
    }
}

/// A private path such as `/tmp` does not count: the client reads the host's, not the jail's.
fn can_read(fs: &FsPolicy, file: &CanonicalPath) -> bool {
    !fs.is_private(file) && fs.decide(Access::Read, file).is_ok()
}

/// Whether the jail can create a symlink at `file` or at any of its ancestors.
fn can_redirect(fs: &FsPolicy, file: &CanonicalPath) -> bool {
    let mut ancestors = file.self_and_ancestors();
    ancestors.any(|path| !fs.is_private(&path) && fs.decide_write(&path, FileKind::Special).is_ok())
}

#[cfg(test)]
mod tests {
    use super::LoadEffect::{self, *};

    #[test]
    fn effects_keep_the_stored_form_of_format_1() {
        for (effect, stored) in [
            (Attach("~/a b".into()), "attach ~/a b to the conversation"),
            (RedirectAttachment, "attach files that its own shell can first point anywhere"),
            (LoadSymlinkTarget("/etc/x".into()), "load /etc/x as its SKILL.md"),
            (RunHooks, "run its own hooks, outside the jail"),
        ] {
            assert_eq!(effect.to_stored(), stored);
            assert_eq!(LoadEffect::from_stored(stored), Some(effect));
        }
        assert_eq!(LoadEffect::from_stored("do anything"), None);
    }
}
