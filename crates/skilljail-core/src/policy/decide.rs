//! Decides whether a path may be read or written. The broker calls this for every syscall that
//! opens or changes a file, and the hooks for every file tool.

use std::borrow::Cow;
use std::path::Path;

use super::fs::FsPolicy;
use super::refusal::Refusal;
use super::rule::FsRule;
use crate::access::{Access, FileKind};
use crate::classes::{Class, REGISTRY};
use crate::client::atomic_write;
use crate::client::protected_paths::ANY_WORKTREE;
use crate::git::layout::Role;
use crate::path::{CanonicalPath, FoldedPath, is_case_insensitive};
use crate::skill::UNHASHED;
use crate::{packages, system};

#[derive(Clone, Copy)]
struct AccessRequest<'a> {
    access: Access,
    path: &'a CanonicalPath,
    kind: FileKind,
    /// See [`FsPolicy::is_private`].
    private: bool,
}

impl FsPolicy {
    /// The rule that allows `access` to `path`. A write is taken to be of a regular file.
    pub fn decide(&self, access: Access, path: &CanonicalPath) -> Result<&FsRule, Refusal> {
        self.evaluate(access, path, FileKind::File)
    }

    pub fn decide_write(&self, path: &CanonicalPath, kind: FileKind) -> Result<&FsRule, Refusal> {
        self.evaluate(Access::Write, path, kind)
    }

    /// The checks, in their order of precedence.
    fn evaluate(
        &self,
        access: Access,
        path: &CanonicalPath,
        kind: FileKind,
    ) -> Result<&FsRule, Refusal> {
        let private = self.is_private(path);
        let path = &*self.with_protected_spelling(path);
        let request = AccessRequest { access, path, kind, private };

        if let Some(rule) =
            self.deny.iter().find(|it| it.private == private && it.path.covers(path))
        {
            return Err(Refusal::Denied(rule.source.clone()));
        }
        // Nothing outside the jail reads its private storage, so no name is protected there.
        if private {
            let rule = self.rules.iter().find(|rule| self.applies(rule, request));
            return rule.ok_or(Refusal::NotGranted);
        }
        if let Some(guard) = self.guards.iter().find(|guard| guard.refuses(access, path)) {
            return Err(guard.refusal());
        }
        if access == Access::Read && self.is_unhashed(path) {
            return Err(Refusal::Unhashed);
        }
        let rule = self.granting_rule(request)?;
        if access == Access::Write {
            rule.check_opening(path, kind)?;
            self.check_rename_target(request)?;
            let role = self.git_role(path);
            check_git_role(role, kind, rule)?;
            self.check_references(request, role)?;
            self.check_symlink_position(request, role)?;
        }
        Ok(rule)
    }

    /// Whether `rule` covers the request, leaving sensitive classes aside.
    fn applies(&self, rule: &FsRule, request: AccessRequest) -> bool {
        let AccessRequest { access, path, kind, private } = request;
        // `mkdir -p` may create the missing parents of a granted path.
        let is_missing_parent =
            || kind == FileKind::Folder && rule.path.base().is_within(path) && !path.exists();
        let is_in_enclosed_home =
            || path.is_within(&self.home) && self.home.is_within(rule.path.base());
        rule.access >= access
            && rule.private == private
            && (rule.path.covers(path) || is_missing_parent())
            && !(rule.system && (system::is_hidden(path) || is_in_enclosed_home()))
    }

    /// A rule that applies, and that opens every sensitive class that the path is in.
    fn granting_rule(&self, request: AccessRequest) -> Result<&FsRule, Refusal> {
        let mut classes = self.classes(request.access, request.path);
        // An installer must be able to create a package's directory for agents. That is harmless,
        // since the files in it are stored under inert names.
        if request.kind == FileKind::Folder && self.inert_name(request.path).is_some() {
            classes.retain(|found| *found != (Class::AgentConfig, true));
        }
        let granting = self.rules.iter().filter(|rule| {
            self.applies(rule, request) && classes.iter().all(|(it, _)| rule.opens.contains(it))
        });
        granting.max_by_key(|rule| rule.opens.len()).ok_or(match classes.first() {
            Some(&(class, by_name)) => Refusal::Sensitive { class, by_name },
            None => Refusal::NotGranted,
        })
    }

    /// The client saves a file by renaming a temporary file over it. A jail that held the temporary
    /// file open could go on writing to it afterwards, so it is as sensitive as its target.
    fn check_rename_target(&self, request: AccessRequest) -> Result<(), Refusal> {
        let target =
            atomic_write::final_name(request.path).filter(|_| request.kind == FileKind::File);
        match target.map(|target| self.decide(Access::Write, &CanonicalPath::lexical(target))) {
            Some(Err(refusal @ Refusal::Sensitive { .. })) => Err(refusal),
            _ => Ok(()),
        }
    }

    /// Refuses a write to a file that something outside the jail imports or runs.
    fn check_references(&self, request: AccessRequest, role: Role) -> Result<(), Refusal> {
        // Finding references walks the project. Skipping git's own files keeps a command such as
        // `git status`, which rewrites the index, from paying for that.
        if role != Role::Ordinary {
            return Ok(());
        }
        let Some(reference) = self.reference_to(request.path, request.kind) else { return Ok(()) };
        let class = reference.class;
        let opens = |rule: &FsRule| rule.opens.contains(&class) && !rule.is_narrow_opening();
        if self.rules.iter().any(|rule| self.applies(rule, request) && opens(rule)) {
            Ok(())
        } else {
            Err(Refusal::Sensitive { class, by_name: false })
        }
    }

    /// Refuses a symlink where it would redirect a protected or granted path to one that the jail
    /// chose, as `.github -> x` would for `.github/hooks/`.
    fn check_symlink_position(&self, request: AccessRequest, role: Role) -> Result<(), Refusal> {
        let AccessRequest { path, kind, .. } = request;
        let is_above_fixed_path = || {
            let granted = self.rules.iter().map(|rule| rule.path.base());
            self.protected_paths().chain(granted).any(|fixed| fixed.is_within(path))
        };
        if kind == FileKind::Special
            && (is_above_fixed_path() || (role == Role::Ordinary && self.leads_to_protected(path)))
        {
            return Err(Refusal::RunsOutside(
                "on the way to a protected place, so it cannot be a link",
            ));
        }
        Ok(())
    }

    /// Whether `path` is a directory on the way to a protected name, or to a referenced file.
    fn leads_to_protected(&self, path: &CanonicalPath) -> bool {
        let folded = FoldedPath::new(path);
        // The client would create a worktree wherever such a symlink leads, and copy secrets into it.
        folded.ends_with(ANY_WORKTREE)
            || (self.package_dir(path).is_none()
                && REGISTRY.iter().any(|spec| spec.passes_through(&folded)))
            || self.references().pass_through(path)
    }

    /// The classes for which `access` to `path` is sensitive, each with whether it matched by name.
    /// Those that match by a fixed path come first.
    pub fn classes(&self, access: Access, path: &CanonicalPath) -> Vec<(Class, bool)> {
        let matters = |class: Class| access == Access::Write || class.spec().read_is_sensitive;
        let by_path = self.class_paths.containing(path).into_iter().filter(|it| matters(*it));
        let mut classes: Vec<_> = by_path.map(|class| (class, false)).collect();

        // Outside a package, an inert file is treated as the file that it stands for.
        let live = packages::live_name(path).filter(|_| self.package_dir(path).is_none());
        let folded = FoldedPath::new(live.as_ref().unwrap_or(path));
        let from = self.first_checked_component(path);
        let by_name =
            REGISTRY.iter().filter(|it| matters(it.class) && it.is_named_in(&folded, from));
        classes.extend(by_name.map(|spec| (spec.class, true)));
        classes
    }

    /// Whether `path` is in a part of the skill's directory, or of a shared directory, that its
    /// approval does not hash.
    fn is_unhashed(&self, path: &CanonicalPath) -> bool {
        [&self.skill].into_iter().chain(&self.shared).any(|dir| {
            let mut names = path.below(dir).into_iter().flatten();
            // A project inside such a directory must still be able to read its own `.git`.
            names.any(|name| UNHASHED.iter().any(|it| name == *it))
                && !self.project().is_within(dir)
        })
    }

    /// Whether anything below `dir` may be unreadable, other than by a protected name.
    pub fn has_unreadable_below(&self, dir: &CanonicalPath) -> bool {
        let denies_below = |rule: &FsRule| {
            rule.path.base().is_within(dir)
                || (rule.path.is_glob() && dir.is_within(rule.path.base()))
        };
        let is_unreadable_below = |path: &CanonicalPath| {
            path.is_within(dir) && path.exists() && self.decide(Access::Read, path).is_err()
        };
        self.deny.iter().any(denies_below)
            || self.class_and_guard_paths().any(is_unreadable_below)
            || system::PARTLY_READABLE.iter().any(|(partly, _)| **dir == *Path::new(partly))
    }

    /// `path` as the rules spell it, where the filesystem accepts several spellings of a name.
    ///
    /// On a case-insensitive filesystem, a new `~/.ZSHRC` is `~/.zshrc` to the next shell.
    pub fn normalize_spelling(&self, path: CanonicalPath) -> CanonicalPath {
        if self.is_private(&path) {
            return path;
        }
        let path = path.with_stored_names();
        path.spelled_like(self.protected_paths()).unwrap_or(path)
    }

    /// The part of [`Self::normalize_spelling`] that every decision needs. Comparing with all the
    /// protected paths is skipped on a case-sensitive filesystem, since it would slow each `open`.
    fn with_protected_spelling<'a>(&self, path: &'a CanonicalPath) -> Cow<'a, CanonicalPath> {
        let is_insensitive = self.is_case_insensitive.get_or_init(|| {
            let writable = self.rules.iter().filter(|rule| !rule.system && rule.writes_to_host());
            let mut roots = writable.map(|rule| rule.path.base()).chain(&self.workspace);
            roots.any(|root| is_case_insensitive(root))
        });
        let respelled = if *is_insensitive {
            path.spelled_like(self.protected_paths())
        } else {
            // ext4's casefold flag can also be set on one directory deep in a project.
            path.spelled_like(self.deny.iter().map(|rule| rule.path.base()))
        };
        respelled.map_or(Cow::Borrowed(path), Cow::Owned)
    }
}

/// Inside a git directory, only the names that hold git's data may be written.
fn check_git_role(role: Role, kind: FileKind, rule: &FsRule) -> Result<(), Refusal> {
    match (role, kind) {
        _ if rule.opens.contains(&Class::GitHooks) => Ok(()),
        (Role::Ordinary | Role::LinkProbe, _)
        | (Role::Data, FileKind::File | FileKind::Folder)
        | (Role::Folder | Role::Entry, FileKind::Folder) => Ok(()),
        (role, _) => Err(Refusal::Git(role)),
    }
}
