//! A skill's policy, narrowed for the server of the file tools.

use std::path::Path;

use super::system::{SHM, TMP};
use super::{Access, FsRule, Policy, Scope};
use crate::net::NetPolicy;
use crate::path::{CanonicalPath, PathPattern};
use crate::programs::{self, Wanted};

impl Policy {
    /// Only `server` starts, no host is in reach, and of what the skill was granted only the part
    /// in `places` is left, with no more than `most` access.
    pub fn for_file_tools(
        mut self,
        scope: Scope,
        server: &CanonicalPath,
        places: &[CanonicalPath],
        max: Access,
    ) -> Self {
        let (mut rules, granted): (Vec<_>, Vec<_>) =
            self.files.rules.into_iter().partition(|rule| rule.system);
        for rule in granted.iter().filter(|rule| !rule.private) {
            let within = places.iter().filter_map(|place| overlap(&rule.path, place));
            rules.extend(within.map(|path| FsRule {
                path,
                access: rule.access.min(max),
                ..rule.clone()
            }));
        }

        let wanted = Wanted { paths: vec![server.clone()], ..Wanted::default() };
        let found = programs::resolve(scope, &wanted, &[]);
        rules.extend(found.readable.into_iter().map(|place| FsRule {
            path: PathPattern::literal(place),
            access: Access::Read,
            source: "the file tools".into(),
            opens: Vec::new(),
            private: false,
            system: true,
        }));
        self.files.rules = rules;
        // Installed under `/tmp`, the server would be hidden by the jail's own.
        let is_entry = |path: &&Path| path.parent().is_some_and(|it| it == TMP || it == SHM);
        let entry = server.ancestors().find(is_entry).map(CanonicalPath::assume);
        let hidden = entry.filter(|_| self.files.is_private(server));
        self.files.host_in_tmp.extend(hidden);
        self.links.extend(found.links);
        self.links.sort();
        self.links.dedup();
        Self {
            programs: found.programs,
            net: NetPolicy::new(Vec::new()),
            listen: Vec::new(),
            installs: Vec::new(),
            ..self
        }
    }
}

/// Never more than `rule`. A wildcard that starts above `place` cannot be cut down, and stays whole.
fn overlap(rule: &PathPattern, place: &CanonicalPath) -> Option<PathPattern> {
    if rule.covers(place) {
        Some(PathPattern::literal(place.clone()))
    } else {
        (rule.base().is_within(place) || place.is_within(rule.base())).then(|| rule.clone())
    }
}
