//! Decides whether a manifest's path rule is accepted: it may not follow a planted symlink, name a
//! guarded path (R3), or lie inside a sensitive class that the manifest does not declare (R2).

use super::builder::{PolicyBuilder, UndeclaredClass};
use super::guards::GuardReason;
use super::locate::LocatedRule;
use super::rule::FsRule;
use super::violation::{ResolveError, Violation};
use crate::access::{Access, FileKind};
use crate::classes::{Class, REGISTRY};
use crate::git::layout;
use crate::manifest::{Anchor, Grant, GrantKind, Manifest, ManifestError};
use crate::path::{ANY_NAME, CanonicalPath, symlink_escapes};
use crate::system::JAIL_MOUNTS;

impl PolicyBuilder<'_> {
    /// Adds the rule, and returns `true`; or skips it, and returns `false`. A skipped rule gets a
    /// note for the user, unless it is above the ceiling, which has its own.
    pub fn admit(
        &mut self,
        located: &LocatedRule,
        kind: GrantKind,
        untrusted: &[CanonicalPath],
    ) -> Result<bool, ResolveError> {
        let LocatedRule { entry, source, .. } = located;
        let mut rule = located.rule.clone();
        if symlink_escapes(&located.symlinks, rule.path.base(), untrusted) {
            self.risk.note(format!(
                "`{}` is a link that leads out of its folder, so it grants nothing",
                entry.text
            ));
            return Ok(false);
        }
        if !rule.private && source.preset.is_none() {
            self.check_grantable(located)?;
        }
        // A rule for a workspace root opens no class, wherever the user has put the project.
        if !rule.private && !self.files.workspace.contains(&rule.path.example()) {
            rule.opens = self.classes_around(&rule);
            if let Some(&class) = rule.opens.iter().find(|it| !source.manifest.declares(**it)) {
                if self.on_undeclared == UndeclaredClass::Refuse {
                    return Err(undeclared_class_error(located, class));
                }
                self.risk.note(format!(
                    "`{}` is now in the sensitive class {class}, so it grants nothing",
                    entry.text
                ));
                return Ok(false);
            }
            if !rule.opens.iter().all(|class| self.ceiling.allows_class(*class)) {
                return Ok(false);
            }
            let referenced = self.declared_reference_class(&rule, source.manifest);
            rule.opens.extend(referenced.filter(|class| self.ceiling.allows_class(*class)));
        }
        self.record_risk(located, &rule, kind);
        self.symlinks.extend_from_slice(&located.symlinks);
        self.files.rules.push(rule);
        Ok(true)
    }

    /// A rule for a path that can never be granted is an error, so that its author finds out.
    fn check_grantable(&self, located: &LocatedRule) -> Result<(), ResolveError> {
        let base = located.rule.path.base();
        if JAIL_MOUNTS.iter().any(|mount| base.starts_with(mount)) {
            return Err(rule_error(located, "is replaced by the jail's own", None, "remove it"));
        }
        // A project inside the skill's directory is read-only, which is not the manifest's mistake.
        if self.files.workspace.contains(base) {
            return Ok(());
        }
        let Some(guard) = self.files.guards.iter().find(|it| it.refuses(located.rule.access, base))
        else {
            return Ok(());
        };
        let violation = (guard.reason != GuardReason::SkillJail).then_some(Violation::RunsOutside);
        let problem = format!("can never be granted: {}", guard.refusal());
        Err(rule_error(located, &problem, violation, "use $WORKSPACE, $TMP or $DATA"))
    }

    /// The sensitive classes that `rule` lies inside, in the registry's order.
    fn classes_around(&self, rule: &FsRule) -> Vec<Class> {
        let example = rule.path.example();
        let mut classes: Vec<Class> =
            self.files.classes(rule.access, &example).into_iter().map(|(class, _)| class).collect();
        let configures_git = layout::controls_git(&example);
        classes.extend((rule.access == Access::Write && configures_git).then_some(Class::GitHooks));
        classes.sort();
        classes.dedup();
        classes
    }

    /// The class of the referenced file that `rule` names, if `manifest` declares that class.
    ///
    /// Which files are referenced differs between projects, so a missing declaration is not an
    /// error here: the file just stays protected.
    fn declared_reference_class(&self, rule: &FsRule, manifest: &Manifest) -> Option<Class> {
        let would_open = |class: Class| manifest.declares(class) && !rule.opens.contains(&class);
        // Most manifests declare nothing, and need not pay for the search.
        let may_open = REGISTRY.iter().any(|it| it.class.is_persistence() && would_open(it.class));
        if rule.access != Access::Write || !may_open {
            return None;
        }
        let reference = self.files.reference_to(&rule.path.example(), FileKind::File)?;
        would_open(reference.class).then_some(reference.class)
    }

    fn record_risk(&mut self, located: &LocatedRule, rule: &FsRule, kind: GrantKind) {
        let (host, base) = (self.scope.machine, rule.path.base());
        let is_local = rule.private || !matches!(located.anchor, Anchor::Root | Anchor::Home);
        if !is_local || !rule.opens.is_empty() {
            self.risk.add_reach(Grant { kind, value: located.entry.text.clone() });
        }
        if !rule.private && host.home.is_within(base) && !self.is_narrow_glob_in_home(rule) {
            self.risk.add_over_broad(format!("{kind} {}", host.show(base)));
        }
        self.risk.add_classes(rule);
    }

    /// `~/report-*.txt` names a few files, whereas `~/*` and `~/**/x` reach the whole home directory.
    fn is_narrow_glob_in_home(&self, rule: &FsRule) -> bool {
        let example = rule.path.example();
        let first = example.below(rule.path.base()).and_then(|rest| rest.iter().next());
        first.is_some_and(|name| name != ANY_NAME) && *rule.path.base() == self.scope.machine.home
    }
}

fn rule_error(
    located: &LocatedRule,
    problem: &str,
    violation: Option<Violation>,
    hint: &str,
) -> ResolveError {
    let rule_id = violation.map(|it| format!(" ({})", it.id())).unwrap_or_default();
    let error = ManifestError::about(&located.entry.text, &format!("{problem}{rule_id}"), hint);
    ResolveError { error: error.on_line(located.entry.line), violation }
}

fn undeclared_class_error(located: &LocatedRule, class: Class) -> ResolveError {
    let persists = located.rule.access == Access::Write && class.is_persistence();
    rule_error(
        located,
        &format!("is inside the sensitive class {class}: {}", class.spec().about),
        persists.then_some(Violation::UndeclaredPersistence),
        &format!("remove it, or add `declare: [{{class: {class}, why: \"...\"}}]`"),
    )
}
