//! One resolved filesystem rule.

use serde::{Deserialize, Serialize};

use super::origin::RuleOrigin;
use crate::access::Access;
use crate::classes::Class;
use crate::path::{CanonicalPath, PathPattern};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FsRule {
    pub path: PathPattern,
    pub access: Access,
    /// The label of its [origin](Self::origin), such as `fs.read: ~/notes` or `uses: workspace`.
    pub source: String,
    /// The sensitive classes that the rule grants. Every other class is excluded from it.
    pub opens: Vec<Class>,
    /// Whether it names the jail's private storage, such as `$TMP`, and nothing on the host.
    pub private: bool,
    /// Whether it only exists so that programs can start. Such a rule does not cover a home
    /// directory inside it, nor the private parts of `/etc`.
    pub system: bool,
}

impl FsRule {
    /// A rule for a path on the host, which opens no sensitive class.
    pub(super) fn new(path: PathPattern, access: Access, origin: RuleOrigin) -> Self {
        let source = origin.to_string();
        Self { path, access, source, opens: Vec::new(), private: false, system: false }
    }

    /// A read-only [system](Self::system) rule.
    pub(super) fn for_system(path: CanonicalPath, origin: RuleOrigin) -> Self {
        Self { system: true, ..Self::new(PathPattern::literal(path), Access::Read, origin) }
    }

    pub fn origin(&self) -> RuleOrigin<'_> {
        RuleOrigin::from_label(&self.source)
    }

    pub(super) fn writes_to_host(&self) -> bool {
        self.access == Access::Write && !self.private
    }
}
