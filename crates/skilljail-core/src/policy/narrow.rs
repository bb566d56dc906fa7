//! Narrows a skill's policy for a jail that runs one of SkillJail's own programs.

use super::Policy;
use super::origin::RuleOrigin;
use super::rule::FsRule;
use crate::access::Access;
use crate::net::NetPolicy;
use crate::path::{CanonicalPath, PathPattern};
use crate::programs::{self, ExecRequest};
use crate::scope::Scope;
use crate::system;

impl Policy {
    /// Also lets `paths` be read, as the skill's own directory can. No sensitive class is opened.
    pub(crate) fn reading(mut self, paths: &[CanonicalPath]) -> Self {
        for path in paths {
            let pattern = PathPattern::literal(path.clone());
            if self
                .files
                .rules
                .iter()
                .all(|rule| rule.system || rule.private || !rule.path.covers(path))
            {
                self.files.rules.push(FsRule::new(pattern, Access::Read, RuleOrigin::Skill));
            }
            if self.files.is_private(path) {
                self.files.host_in_tmp.extend(system::tmp_entry_of(path));
            }
        }
        self
    }

    /// A policy in which only `server` can be executed and no host can be reached. Of the skill's
    /// filesystem rules, it keeps the part inside `paths`, with at most `max_access`.
    pub fn for_file_tools(
        mut self,
        scope: Scope,
        server: &CanonicalPath,
        paths: &[CanonicalPath],
        max_access: Access,
    ) -> Self {
        let (mut rules, granted): (Vec<_>, Vec<_>) =
            self.files.rules.into_iter().partition(|rule| rule.system);
        for rule in granted.iter().filter(|rule| !rule.private) {
            let access = rule.access.min(max_access);
            let kept = paths.iter().filter_map(|path| intersect(&rule.path, path));
            rules.extend(kept.map(|path| FsRule { path, access, ..rule.clone() }));
        }

        let wanted = ExecRequest { paths: vec![server.clone()], ..ExecRequest::default() };
        let found = programs::resolve(scope, &wanted, &[]);
        let needed = found.readable.into_iter();
        rules.extend(needed.map(|path| FsRule::for_system(path, RuleOrigin::Helper)));
        self.files.rules = rules;
        // If SkillJail is installed under `/tmp`, the jail's private `/tmp` would hide the server.
        if self.files.is_private(server) {
            self.files.host_in_tmp.extend(system::tmp_entry_of(server));
        }
        self.links.extend(found.symlinks);
        self.links.sort();
        self.links.dedup();
        Self {
            programs: found.programs,
            net: NetPolicy::new(Vec::new()),
            listen: Vec::new(),
            has_open_loopback: false,
            keys: Vec::new(),
            installs: Vec::new(),
            ..self
        }
    }
}

/// The part of `rule` inside `path`, which is never more than `rule`. A glob that starts above
/// `path` cannot be cut down to it, and is kept whole.
fn intersect(rule: &PathPattern, path: &CanonicalPath) -> Option<PathPattern> {
    if rule.covers(path) {
        Some(PathPattern::literal(path.clone()))
    } else {
        rule.base().overlaps(path).then(|| rule.clone())
    }
}
