//! Treats a skill's shared directories as it does the skill's own: read-only, with scripts that run.
//!
//! Nothing here makes a file readable. That takes the `fs.read` rule that approving the skill adds
//! to its manifest, so what is on disk now cannot widen an earlier approval.

use std::path::PathBuf;

use super::builder::PolicyBuilder;
use super::guards::{Guard, GuardReason};
use super::origin::RuleOrigin;
use super::rule::FsRule;
use crate::access::Access;
use crate::classes::Class;
use crate::client::{names::SKILLS_DIR, paths::user_skills};
use crate::input::list_dir;
use crate::manifest::{Grant, GrantKind};
use crate::path::CanonicalPath;
use crate::programs::{self, Programs};
use crate::skill::{INSTRUCTIONS, Listing, Skill};

/// Bounds how many scripts are allowed one by one, since each costs a mount at every launch.
const MAX_SCRIPTS: usize = 100;

impl PolicyBuilder<'_> {
    /// Call this when all of the manifest's rules have been admitted.
    pub fn add_shared_dirs(&mut self, programs: &mut Programs) {
        self.protect_shared_dirs_of_installed_skills();

        let dirs = self.granted_shared_dirs();
        if dirs.is_empty() {
            return;
        }
        for dir in &dirs {
            self.files.guards.push(Guard::read_only(dir.clone(), GuardReason::Skill));
            allow_scripts(programs, &self.scope.skill.root, dir);
        }
        self.add_symlinks_into(&dirs);
        self.exempt_source_from_reach();
        self.files.shared = dirs;
    }

    fn granted_shared_dirs(&self) -> Vec<CanonicalPath> {
        let is_read_rule = |rule: &&FsRule| {
            let is_written = matches!(rule.origin(), RuleOrigin::Manifest { .. });
            is_written && rule.access == Access::Read && !rule.private && !rule.path.is_glob()
        };
        let granted: Vec<_> =
            self.files.rules.iter().filter(is_read_rule).map(|rule| rule.path.base()).collect();
        // Finding the directories reads the skill's files, which most policies need not pay for.
        let skill = self.scope.skill;
        let source = skill.source_dir();
        let is_beside_skill = |dir: &&CanonicalPath| {
            [&skill.root].into_iter().chain(&source).any(|own| own.parent() == dir.parent())
        };
        if !granted.iter().any(is_beside_skill) {
            return Vec::new();
        }
        skill.shared_dirs().into_iter().filter(|dir| granted.contains(&dir)).collect()
    }

    /// The jail's root needs each symlink on the way from the skill to a file in `dirs`.
    fn add_symlinks_into(&mut self, dirs: &[CanonicalPath]) {
        let skill = self.scope.skill;
        let inside = dirs.iter().chain([&skill.root]).flat_map(|dir| Listing::of(dir).symlinks);
        let beside =
            dirs.iter().filter_map(|it| Some(skill.found_at.with_file_name(it.file_name()?)));
        for path in inside.chain(beside) {
            if let Ok((target, symlinks)) = CanonicalPath::resolve_with_symlinks(&path)
                && target.is_within_any(dirs)
            {
                self.symlinks.extend(symlinks);
            }
        }
    }

    /// A skill that has nothing but symlinks into its source directory is that directory, just as
    /// if it were one symlink to it. With any file of its own, it could be another skill that has
    /// borrowed that `SKILL.md` to read the files beside it.
    fn exempt_source_from_reach(&mut self) {
        let Some(source) = self.scope.skill.source_dir() else { return };
        let Listing { files, symlinks } = Listing::of(&self.scope.skill.root);
        let leads_to_source =
            |link: &PathBuf| CanonicalPath::resolve(link).is_ok_and(|it| it.is_within(&source));
        if files.is_empty() && symlinks.iter().all(leads_to_source) {
            let grant = Grant { kind: GrantKind::Read, value: self.scope.machine.show(&source) };
            self.risk.reach.retain(|reach| *reach != grant);
        }
    }

    /// Keeps this jail from writing the shared directories of any personal or project skill, which
    /// a later session would load. One in the client's own directories is protected already.
    fn protect_shared_dirs_of_installed_skills(&mut self) {
        let writable = self.files.rules.iter().filter(|rule| rule.writes_to_host());
        let writable: Vec<_> = writable.map(|rule| rule.path.base()).collect();
        let overlaps_writable =
            |dir: &CanonicalPath| writable.iter().any(|root| root.overlaps(dir));
        let project = self.scope.workspace.project();
        let homes = [user_skills(self.scope.machine), project.join(SKILLS_DIR)];
        let mut protected = Vec::new();
        for found_at in homes.iter().filter(|_| !writable.is_empty()).flat_map(list_dir) {
            let Ok(instructions) = CanonicalPath::resolve(&found_at.join(INSTRUCTIONS)) else {
                continue;
            };
            let is_kept_elsewhere = instructions.parent() != Some(&*found_at);
            let kept_in = instructions.self_and_ancestors().nth(2);
            if is_kept_elsewhere
                && kept_in.is_some_and(|dir| overlaps_writable(&dir))
                && let Ok(root) = CanonicalPath::resolve(&found_at)
            {
                let (name, id) = Default::default();
                protected.extend(paths_to_protect(
                    &Skill { name, id, root, found_at, plugin: None },
                    project,
                ));
            }
        }
        self.files.class_paths.extend(protected, Class::AgentConfig);
    }
}

/// `skill`'s shared directories. One that holds the project must not make all of it unusable, so of
/// that only the files that the skill has symlinks to are protected.
fn paths_to_protect(skill: &Skill, project: &CanonicalPath) -> Vec<CanonicalPath> {
    let (around, mut paths): (Vec<_>, Vec<_>) =
        skill.shared_dirs().into_iter().partition(|dir| project.is_within(dir));
    if !around.is_empty() {
        let symlinks = Listing::of(&skill.root).symlinks;
        let targets = symlinks.iter().flat_map(|link| CanonicalPath::resolve(link));
        paths.extend(targets.filter(|it| it.is_within_any(&around) && !project.is_within(it)));
    }
    paths
}

/// Lets what is in `dir` run if it could in the skill's `root`: all of it, or else each script whose
/// interpreter may run.
fn allow_scripts(programs: &mut Programs, root: &CanonicalPath, dir: &CanonicalPath) {
    if programs.may_run(root) {
        return programs.runnable.push(dir.clone());
    }
    let has_allowed_interpreter = |file: &CanonicalPath| {
        programs.interpreter_of(file).is_some_and(|interpreter| programs.may_run(&interpreter))
    };
    let files = Listing::of(dir).files.into_iter().filter(|file| programs::is_program(file));
    let scripts: Vec<_> = files.filter(has_allowed_interpreter).take(MAX_SCRIPTS).collect();
    programs.runnable.extend(scripts);
}
