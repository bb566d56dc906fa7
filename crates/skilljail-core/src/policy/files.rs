//! The evaluator for paths. The broker asks it before every open, and the hooks before every tool.

use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::class_places::ClassPlaces;
use super::referenced::Lazy;
use super::system::{self, DATA, SHM, TMP};
use crate::classes::{Class, REGISTRY};
use crate::git::layout::{self, Role};
use crate::path::{CanonicalPath, FoldedPath, PathPattern};
use crate::references::Reference;
use crate::skill::UNHASHED;
use crate::{packages, pins};

/// Writing implies reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(if *self == Self::Read { "read" } else { "write" })
    }
}

/// What a write makes or changes. Links and folders have rules of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    /// A symbolic link, FIFO or socket.
    Special,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FsRule {
    pub path: PathPattern,
    pub access: Access,
    /// Where it came from, such as `fs.read: ~/notes` or `uses: workspace`.
    pub source: String,
    /// The classes that it lies inside, and so does not have carved out.
    pub opens: Vec<Class>,
    /// It names the jail's own storage, and nothing on the host.
    pub private: bool,
    /// It is part of the system, and gives way to a home directory inside it.
    pub system: bool,
}

impl FsRule {
    pub fn origin(&self) -> super::RuleOrigin<'_> {
        super::RuleOrigin::from_label(&self.source)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    NotGranted,
    /// By this `fs.deny` rule.
    Denied(String),
    /// `by_name` when the protection goes with the file's name, and not with a fixed place.
    Sensitive {
        class: Class,
        by_name: bool,
    },
    SkillJail,
    /// It is run, or loaded, outside the jail (R3).
    RunsOutside(&'static str),
    /// A part of the skill's folder that its approval does not cover.
    Unhashed,
    Git(Role),
    /// The name may be written, but not with this content.
    Content(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotGranted => f.write_str("not granted"),
            Self::Denied(rule) => write!(f, "denied by {rule}"),
            Self::Sensitive { class, .. } => {
                write!(f, "protected as {class}: {}", class.spec().about)
            }
            Self::SkillJail => f.write_str("it is SkillJail's own"),
            Self::RunsOutside(what) => write!(f, "it is {what}"),
            Self::Unhashed => f.write_str("it is not covered by the skill's approval"),
            Self::Content(problem) => f.write_str(problem),
            Self::Git(_) => f.write_str("it could make git run a program outside the jail"),
        }
    }
}

/// A place that no rule can open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Guard {
    pub place: CanonicalPath,
    /// The least access that is refused.
    pub from: Access,
    pub reason: Guarded,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Guarded {
    SkillJail,
    Skill,
    Plugin,
    Program,
}

impl Guard {
    pub fn refusal(&self) -> Refusal {
        Refusal::RunsOutside(match self.reason {
            Guarded::SkillJail => return Refusal::SkillJail,
            Guarded::Skill => "the skill itself, which is read-only",
            Guarded::Plugin => "the skill's plugin, which is read-only",
            Guarded::Program => {
                "a program, or a folder of programs, that also runs outside the jail"
            }
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FsPolicy {
    pub(super) rules: Vec<FsRule>,
    pub(super) deny: Vec<FsRule>,
    pub(super) guards: Vec<Guard>,
    pub(super) places: ClassPlaces,
    pub(super) home: CanonicalPath,
    pub(super) skill: CanonicalPath,
    pub(super) workspace: Vec<CanonicalPath>,
    pub(super) git_directory: CanonicalPath,
    /// Entries of `/tmp` that stand for the host's, because a home or a granted place is in them.
    pub(super) host_in_tmp: Vec<CanonicalPath>,
    /// The jail's own folders, once [`Self::relocate`] has moved them.
    pub(super) relocated: Vec<CanonicalPath>,
    #[serde(skip)]
    pub(super) references: Lazy,
    /// Whether a granted place is on a volume that accepts other spellings of a name.
    #[serde(skip)]
    pub(super) has_aliases: OnceLock<bool>,
}

impl FsPolicy {
    pub fn decide(&self, access: Access, path: &CanonicalPath) -> Result<&FsRule, Refusal> {
        self.judge(access, path, FileKind::File)
    }

    pub fn decide_write(&self, path: &CanonicalPath, kind: FileKind) -> Result<&FsRule, Refusal> {
        self.judge(Access::Write, path, kind)
    }

    fn judge(
        &self,
        access: Access,
        path: &CanonicalPath,
        kind: FileKind,
    ) -> Result<&FsRule, Refusal> {
        let private = self.is_private(path);
        let path = &*self.under_known_name(path);
        if let Some(rule) =
            self.deny.iter().find(|rule| rule.private == private && rule.path.covers(path))
        {
            return Err(Refusal::Denied(rule.source.clone()));
        }
        let applies = |rule: &&FsRule| {
            rule.access >= access
                && rule.private == private
                && (rule.path.covers(path)
                    // `mkdir -p` may make the way to a granted place that does not exist yet.
                    || (kind == FileKind::Folder && rule.path.base().is_within(path) && !path.exists()))
                && !(rule.system
                    && (system::is_hidden_in_etc(path) || self.shelters_home(rule, path)))
        };
        if private {
            return self.rules.iter().find(applies).ok_or(Refusal::NotGranted);
        }
        if let Some(guard) =
            self.guards.iter().find(|guard| access >= guard.from && path.is_within(&guard.place))
        {
            return Err(guard.refusal());
        }
        if access == Access::Read && self.is_unhashed(path) {
            return Err(Refusal::Unhashed);
        }
        let mut classes = self.classes(access, path);
        // An empty folder tells an agent nothing, and an installer needs to make a package's.
        if kind == FileKind::Folder && self.inert_name(path).is_some() {
            classes.retain(|found| *found != (Class::AgentConfig, true));
        }
        let opened_by =
            |rule: &&FsRule| classes.iter().all(|(class, _)| rule.opens.contains(class));
        let Some(rule) =
            self.rules.iter().filter(applies).filter(opened_by).max_by_key(|rule| rule.opens.len())
        else {
            let sensitive =
                |&(class, by_name): &(Class, bool)| Refusal::Sensitive { class, by_name };
            return Err(classes.first().map_or(Refusal::NotGranted, sensitive));
        };
        if access == Access::Read {
            return Ok(rule);
        }
        // A jail that had the client's temp file open would go on writing to what that became.
        if let Some(saved) = pins::saved_as(path).filter(|_| kind == FileKind::File) {
            self.judge(access, &CanonicalPath::assume(saved), kind).or_else(|refusal| {
                if refusal.class().is_some() { Err(refusal) } else { Ok(rule) }
            })?;
        }
        let role = layout::role(path);
        match (role, kind) {
            _ if rule.opens.contains(&Class::GitHooks) => {}
            (Role::Ordinary | Role::LinkProbe, _)
            | (Role::Data, FileKind::File | FileKind::Folder)
            | (Role::Folder | Role::Entry, FileKind::Folder) => {}
            (role, _) => return Err(Refusal::Git(role)),
        }
        // git's own writes, such as the index that `git status` refreshes, start no search.
        let is_ordinary = role == Role::Ordinary;
        if let Some(Reference { class, .. }) =
            is_ordinary.then(|| self.reference_to(path, kind)).flatten()
            && !self.rules.iter().filter(applies).any(|rule| rule.opens.contains(&class))
        {
            return Err(Refusal::Sensitive { class, by_name: false });
        }
        if kind == FileKind::Special
            && (self.must_stay_plain(path) || (is_ordinary && self.leads_to_protected(path)))
        {
            return Err(Refusal::RunsOutside(
                "on the way to a protected place, so it cannot be a link",
            ));
        }
        Ok(rule)
    }

    /// The classes for which this access is sensitive, those of fixed places first.
    pub fn classes(&self, access: Access, path: &CanonicalPath) -> Vec<(Class, bool)> {
        let matters = |class: Class| access == Access::Write || class.spec().read_is_sensitive;
        let placed = self.places.around(path).into_iter().filter(|class| matters(*class));
        let mut classes: Vec<_> = placed.map(|class| (class, false)).collect();

        // An inert file is harmless only while it is in a package.
        let live = packages::live_name(path).filter(|_| self.package_dir(path).is_none());
        let (spelling, from) =
            (FoldedPath::new(live.as_ref().unwrap_or(path)), self.first_own_component(path));
        let named =
            REGISTRY.iter().filter(|spec| matters(spec.class) && spec.is_named_in(&spelling, from));
        classes.extend(named.map(|spec| (spec.class, true)));
        classes
    }

    /// Names above the workspace are the user's choice, and say nothing of what is in it.
    pub(super) fn first_own_component(&self, path: &CanonicalPath) -> usize {
        let roots = self.workspace.iter().filter(|root| path.is_within(root));
        roots.map(|root| root.iter().count() - 1).min().unwrap_or(0)
    }

    /// Whether `path` is a folder on the way to a protected name, or to a file that is referred to.
    fn leads_to_protected(&self, path: &CanonicalPath) -> bool {
        let spelling = FoldedPath::new(path);
        // The client makes a worktree wherever this leads, and copies secrets into it.
        spelling.ends_with(".claude/worktrees/*")
            || (self.package_dir(path).is_none()
                && REGISTRY.iter().any(|spec| spec.passes_through(&spelling)))
            || self.references().pass_through(path)
    }

    fn shelters_home(&self, rule: &FsRule, path: &CanonicalPath) -> bool {
        path.is_within(&self.home) && self.home.is_within(rule.path.base())
    }

    fn is_unhashed(&self, path: &CanonicalPath) -> bool {
        let inside = path.below(&self.skill).filter(|_| !self.workspace[0].is_within(&self.skill));
        inside.is_some_and(|rest| {
            rest.iter().any(|name| UNHASHED.iter().any(|skipped| name == *skipped))
        })
    }

    /// A link here would redirect a protected or granted place to somewhere the jail chose.
    fn must_stay_plain(&self, path: &CanonicalPath) -> bool {
        let granted = self.rules.iter().map(|rule| rule.path.base());
        self.protected_paths().chain(granted).any(|place| place.is_within(path))
    }

    /// Whether `path` is in the jail's own storage, and so is no file of the user's.
    pub fn is_private(&self, path: &CanonicalPath) -> bool {
        if !self.relocated.is_empty() {
            return path.is_within_any(&self.relocated);
        }
        [TMP, SHM, DATA].iter().any(|root| path.starts_with(root))
            && !path.is_within_any(&self.host_in_tmp)
    }

    /// Whether `path` is in the workspace, and only its protection keeps it from being written.
    pub fn would_grant_write(&self, path: &CanonicalPath) -> bool {
        let covers =
            |rule: &FsRule| rule.access == Access::Write && !rule.private && rule.path.covers(path);
        self.in_workspace(path)
            && self.rules.iter().any(covers)
            && layout::role(path) == Role::Ordinary
    }

    pub fn in_workspace(&self, path: &CanonicalPath) -> bool {
        path.is_within_any(&self.workspace)
    }

    /// Whether something unreadable may lie below `folder`, other than by its name alone.
    pub fn has_unreadable_below(&self, folder: &CanonicalPath) -> bool {
        let denied = self.deny.iter().any(|rule| {
            rule.path.base().is_within(folder)
                || (rule.path.is_glob() && folder.is_within(rule.path.base()))
        });
        let places = self.places.all().iter().map(|(place, _)| place);
        let mut fixed = places.chain(self.guards.iter().map(|guard| &guard.place));
        let hidden = |place: &CanonicalPath| {
            place.is_within(folder) && place.exists() && self.decide(Access::Read, place).is_err()
        };
        denied
            || fixed.any(hidden)
            || system::PARTLY_READABLE.iter().any(|(etc, _)| **folder == *Path::new(etc))
    }

    /// Every fixed place that some access is refused to, whether or not it exists.
    pub fn protected_paths(&self) -> impl Iterator<Item = &CanonicalPath> {
        let classes = self.places.all().iter().map(|(place, _)| place);
        let guarded = self.guards.iter().map(|guard| &guard.place);
        classes.chain(guarded).chain(self.deny.iter().map(|rule| rule.path.base()))
    }

    pub fn rules(&self) -> &[FsRule] {
        &self.rules
    }

    pub fn denied(&self) -> &[FsRule] {
        &self.deny
    }

    pub fn project(&self) -> &CanonicalPath {
        &self.workspace[0]
    }

    pub fn home(&self) -> &CanonicalPath {
        &self.home
    }

    pub fn git_directory(&self) -> &CanonicalPath {
        &self.git_directory
    }

    pub fn host_in_tmp(&self) -> &[CanonicalPath] {
        &self.host_in_tmp
    }
}
