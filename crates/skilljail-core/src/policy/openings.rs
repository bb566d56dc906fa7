//! The narrow openings in a sensitive class that need no `declare`, and what each leaves closed.

use super::fs::FsPolicy;
use super::origin::RuleOrigin;
use super::refusal::Refusal;
use super::rule::FsRule;
use crate::access::{Access, FileKind};
use crate::classes::Class;
use crate::dotenv;
use crate::path::{CanonicalPath, FoldedPath};
use crate::skill::INSTRUCTIONS;

/// The preset that lets a skill write its plugin's [state files](crate::client::plugin_state).
pub const PLUGIN_STATE: &str = "plugin-state";

impl FsRule {
    /// Whether it opens a class for some files only, and so not for one that a setting refers to.
    pub(super) fn is_narrow_opening(&self) -> bool {
        !self.opens.is_empty()
            && matches!(self.origin(), RuleOrigin::Development | RuleOrigin::Preset(PLUGIN_STATE))
    }

    /// Refuses a write that this rule covers, and that its opening is not meant for.
    pub(super) fn check_opening(
        &self,
        path: &CanonicalPath,
        kind: FileKind,
    ) -> Result<(), Refusal> {
        let base = self.path.base();
        let is_fit = if !self.is_narrow_opening() {
            true
        } else if self.origin() == RuleOrigin::Development {
            // A `.claude-plugin` would make the skill a plugin, whose hooks start unasked. And the
            // client lists a skill by the first line of whatever file its `SKILL.md` leads to.
            let (folded, depth) = (FoldedPath::new(path), base.iter().count() - 1);
            let is_instructions =
                folded.name(folded.count() - 1).eq_ignore_ascii_case(INSTRUCTIONS);
            !Class::AgentConfig.spec().is_named_in(&folded, depth)
                && (kind != FileKind::Special || !is_instructions)
        } else if kind == FileKind::Folder {
            path == base
        } else {
            // The plugin's hooks would follow a symlink, outside the jail.
            kind == FileKind::File && path.parent_dir().as_ref() == Some(base)
        };
        is_fit.then_some(()).ok_or(Refusal::Sensitive { class: Class::AgentConfig, by_name: true })
    }
}

impl FsPolicy {
    pub(super) fn keeps_plugin_state(&self) -> bool {
        self.rules.iter().any(|rule| rule.origin() == RuleOrigin::Preset(PLUGIN_STATE))
    }

    /// Whether `path` is a dotenv file of the project's, which the `dotenv` preset is for.
    pub fn is_dotenv(&self, path: &CanonicalPath) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        dotenv::is_file_name(&name)
            && self.would_grant_read(path)
            && self.decide(Access::Read, path).err()
                == Some(Refusal::Sensitive { class: Class::Secrets, by_name: true })
    }

    /// Whether a read of `path` gets a [stand-in](crate::dotenv) in place of a refusal.
    pub fn has_stand_in(&self, path: &CanonicalPath) -> bool {
        self.has_stand_ins && self.is_dotenv(path)
    }
}
