//! Judges one written rule: the classes that it opens (R2), what it may never name (R3), its reach.

use super::builder::Builder;
use super::locate::Located;
use super::system::PROVIDED;
use super::{Access, FileKind, FsRule, Refusal};
use crate::classes::{Class, REGISTRY};
use crate::git::layout::{self, Role};
use crate::manifest::{Anchor, Grant, GrantKind, ManifestError};
use crate::path::CanonicalPath;
use crate::programs;

impl Builder<'_> {
    /// Adds a written rule, unless it is a link's attempt to widen the jail.
    pub fn admit(
        &mut self,
        located: &Located,
        kind: GrantKind,
        untrusted: &[CanonicalPath],
    ) -> Result<bool, ManifestError> {
        let Located { entry, part, .. } = located;
        let mut rule = located.rule.clone();
        let base = located.rule.path.base();
        let refuse = |problem: String, mend: String| {
            Err(ManifestError::at(entry.line, format!("`{}` {problem}", entry.text), mend))
        };
        if programs::escapes(&located.links, base, untrusted) {
            self.risk.note(format!(
                "`{}` is a link that leads out of its folder, so it grants nothing",
                entry.text
            ));
            return Ok(false);
        }
        if !rule.private && part.preset.is_none() {
            if ["/proc", "/dev", PROVIDED].iter().any(|own| base.starts_with(own)) {
                return refuse("is replaced by the jail's own".into(), "remove it".into());
            }
            let guards = self.files.guards.iter();
            let mut guards =
                guards.filter(|guard| rule.access >= guard.from && base.is_within(&guard.place));
            // A project may sit inside the skill's folder. It is then read-only, which is no mistake of the manifest's.
            if let Some(guard) = guards.next().filter(|_| !self.files.workspace.contains(base)) {
                let rule = if guard.refusal() == Refusal::SkillJail { "" } else { " (R3)" };
                return refuse(
                    format!("can never be granted: {}{rule}", guard.refusal()),
                    "use $WORKSPACE, $TMP or $DATA".into(),
                );
            }
        }
        if !rule.private && !self.files.workspace.contains(&rule.path.example()) {
            rule.opens = self.classes_of(&rule);
            if let Some(class) = rule.opens.iter().find(|class| !part.manifest.declares(**class)) {
                if self.is_approved {
                    self.risk.note(format!(
                        "`{}` is now in the sensitive class {class}, so it grants nothing",
                        entry.text
                    ));
                    return Ok(false);
                }
                let problem = format!(
                    "is inside the sensitive class {class}: {}{}",
                    class.spec().about,
                    if rule.access == Access::Write && class.is_persistence() {
                        " (R2)"
                    } else {
                        ""
                    }
                );
                return refuse(
                    problem,
                    format!("remove it, or add `declare: [{{class: {class}, why: \"...\"}}]`"),
                );
            }
            // What is referred to differs from project to project, so not to declare it is no error.
            let is_declared =
                |class: &Class| part.manifest.declares(*class) && !rule.opens.contains(class);
            if rule.access == Access::Write
                && REGISTRY.iter().any(|it| it.class.is_persistence() && is_declared(&it.class))
            {
                let reference = self.files.reference_to(&rule.path.example(), FileKind::File);
                let class = reference.map(|reference| reference.class).filter(is_declared);
                rule.opens.extend(class);
            }
        }
        let local = rule.private || !matches!(located.anchor, Anchor::Root | Anchor::Home);
        if !local || !rule.opens.is_empty() {
            self.risk.add_reach(Grant { kind, value: entry.text.clone() });
        }
        if !rule.private && self.scope.machine.home.is_within(base) && !self.is_narrow_glob(&rule) {
            self.risk.add_over_broad(format!("{kind} {}", self.scope.machine.show(base)));
        }
        self.risk.add_classes(&rule);
        self.links.extend_from_slice(&located.links);
        self.files.rules.push(rule);
        Ok(true)
    }

    /// `~/report-*.txt` names a few files, where `~/*` or `~/**/x` reaches everywhere.
    fn is_narrow_glob(&self, rule: &FsRule) -> bool {
        let example = rule.path.example();
        let first = example.below(rule.path.base()).and_then(|rest| rest.iter().next());
        first.is_some_and(|name| name != "any") && *rule.path.base() == self.scope.machine.home
    }

    fn classes_of(&self, rule: &FsRule) -> Vec<Class> {
        let example = rule.path.example();
        let mut classes: Vec<Class> =
            self.files.classes(rule.access, &example).into_iter().map(|(class, _)| class).collect();
        let steers_git = matches!(layout::role(&example), Role::Forbidden | Role::Checked(_))
            || example.ends_with(".git/hooks");
        classes.extend((rule.access == Access::Write && steers_git).then_some(Class::GitHooks));
        REGISTRY.iter().map(|spec| spec.class).filter(|class| classes.contains(class)).collect()
    }
}
