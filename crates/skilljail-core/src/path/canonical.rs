//! The one path walk, shared by policy, hooks and broker so that they cannot disagree.

use std::cmp::Ordering;
use std::ffi::{OsStr, OsString};
use std::hash::{Hash, Hasher};
use std::io;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The kernel's own bound on links followed in one lookup.
const MAX_LINKS: usize = 40;
const ELOOP: i32 = if cfg!(target_os = "linux") { 40 } else { 62 };

/// An absolute path with no `.`, `..` or symbolic link in it. It need not exist.
///
/// It has one spelling, so it is compared by its bytes. `Path` would parse both sides each time.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CanonicalPath(PathBuf);

/// A symbolic link that a walk went through.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Symlink {
    pub at: PathBuf,
    pub target: PathBuf,
}

/// One component of a walk, for the caller to look at.
pub struct WalkStep<'a> {
    pub path: &'a Path,
    /// Nothing follows this component.
    pub last: bool,
    /// A `..` follows, which the kernel allows only from a folder that exists.
    pub before_parent: bool,
}

impl CanonicalPath {
    /// Resolves an absolute path on this machine. Missing components are kept as written.
    pub fn resolve(path: &Path) -> io::Result<Self> {
        Self::resolve_with_symlinks(path).map(|(path, _)| path)
    }

    /// Like [`Self::resolve`], and also returns the links on the way.
    pub fn resolve_with_symlinks(path: &Path) -> io::Result<(Self, Vec<Symlink>)> {
        #[cfg(target_os = "linux")]
        if has_no_link(path) {
            return Ok((Self::assume(path).with_long_names(), Vec::new()));
        }
        let mut links = Vec::new();
        let resolved = Self::walk(path, |step| {
            let target = step.path.read_link().ok();
            links.extend(target.clone().map(|target| Symlink { at: step.path.into(), target }));
            Ok(target)
        })?;
        Ok((super::as_stored(resolved), links))
    }

    /// Walks `path` from the root. `link` says where a component leads, if it is a link to follow.
    pub fn walk(
        path: &Path,
        mut link: impl FnMut(WalkStep) -> io::Result<Option<PathBuf>>,
    ) -> io::Result<Self> {
        if !path.is_absolute() {
            return Err(io::Error::other("the path is not absolute"));
        }
        let mut resolved = PathBuf::from("/");
        let mut pending: Vec<OsString> = Vec::new();
        push_reversed(&mut pending, path);
        let mut followed = 0;
        while let Some(name) = pending.pop() {
            if name == ".." {
                resolved.pop();
                continue;
            }
            resolved.push(name);
            let before_parent = pending.last().is_some_and(|next| next == "..");
            let step = WalkStep { path: &resolved, last: pending.is_empty(), before_parent };
            let Some(target) = link(step)? else { continue };
            followed += 1;
            if followed > MAX_LINKS {
                return Err(io::Error::from_raw_os_error(ELOOP));
            }
            resolved.pop();
            if target.is_absolute() {
                resolved = "/".into();
            }
            push_reversed(&mut pending, &target);
        }
        Ok(Self(resolved))
    }

    /// Takes `path` to hold no link, as a name inside the jail or one the caller has checked.
    pub fn assume(path: impl AsRef<Path>) -> Self {
        if is_tidy(path.as_ref()) {
            return Self(path.as_ref().into());
        }
        let mut clean = PathBuf::with_capacity(path.as_ref().as_os_str().len() + 1);
        clean.push("/");
        for component in path.as_ref().components() {
            match component {
                Component::Normal(name) => clean.push(name),
                Component::ParentDir => drop(clean.pop()),
                _ => {}
            }
        }
        Self(clean)
    }

    pub fn root() -> Self {
        Self("/".into())
    }

    /// One of the jail's fixed paths, such as [`crate::policy::system::TMP`]. The jail creates
    /// these itself, so the host's symlinks have no bearing on them.
    pub fn in_jail(path: &'static str) -> Self {
        Self::assume(path)
    }

    /// `path` as it is written, with `.` and `..` removed and no symlink followed.
    ///
    /// This is for judging a name in addition to the file that it resolves to. It never shows that
    /// opening `path` is allowed.
    pub fn lexical(path: impl AsRef<Path>) -> Self {
        Self::assume(path)
    }

    /// The entry `name` of this directory. If that is a symlink, the result names the symlink
    /// itself, as with `lstat` or `O_NOFOLLOW`.
    pub fn child(&self, name: impl AsRef<Path>) -> Self {
        Self::assume(self.0.join(name))
    }

    /// The directory that holds this path; `None` for the root.
    pub fn parent_dir(&self) -> Option<Self> {
        self.0.parent().map(|parent| Self(parent.into()))
    }

    /// This path, and then each directory above it.
    pub fn self_and_ancestors(&self) -> impl Iterator<Item = Self> {
        self.0.ancestors().map(|ancestor| Self(ancestor.into()))
    }

    /// What is left of `self` below `base`, if it is `base` or lies inside it.
    pub fn below(&self, base: &Self) -> Option<&Path> {
        below(self.bytes(), base.bytes()).map(|rest| Path::new(OsStr::from_bytes(rest)))
    }

    /// As [`Path::starts_with`], and quicker.
    pub fn starts_with(&self, base: impl AsRef<Path>) -> bool {
        let base = base.as_ref();
        if is_tidy(base) {
            below(self.bytes(), base.as_os_str().as_bytes()).is_some()
        } else {
            self.0.starts_with(base)
        }
    }

    pub fn is_within(&self, base: &Self) -> bool {
        self.below(base).is_some()
    }

    pub fn is_within_any(&self, bases: &[Self]) -> bool {
        bases.iter().any(|base| self.is_within(base))
    }

    fn bytes(&self) -> &[u8] {
        self.0.as_os_str().as_bytes()
    }
}

/// [`CanonicalPath::below`] for two paths that have no needless slash or dot.
pub(crate) fn below<'a>(path: &'a [u8], base: &[u8]) -> Option<&'a [u8]> {
    match path.split_at_checked(base.len())? {
        (start, rest) if base == b"/" => (start == base).then_some(rest),
        (start, rest @ [] | [b'/', rest @ ..]) => (start == base).then_some(rest),
        _ => None,
    }
}

/// Whether it is absolute, and each of its components is a name.
fn is_tidy(path: &Path) -> bool {
    let names = path.as_os_str().as_bytes().strip_prefix(b"/");
    names.is_some_and(|it| {
        it.split(|byte| *byte == b'/').all(|name| !matches!(name, b"" | b"." | b".."))
    })
}

/// Most paths hold no link, and one call can tell. `false` also where the kernel does not say.
#[cfg(target_os = "linux")]
fn has_no_link(path: &Path) -> bool {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    // The kernel stops at a missing name, and a `..` could lead from there back to a link.
    is_tidy(path)
        && matches!(
            openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS),
            Ok(_) | Err(rustix::io::Errno::NOENT)
        )
}

fn push_reversed(pending: &mut Vec<OsString>, path: &Path) {
    let named = |part: &Component| matches!(part, Component::Normal(_) | Component::ParentDir);
    pending.extend(path.components().rev().filter(named).map(|part| part.as_os_str().into()));
}

impl PartialEq for CanonicalPath {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl Eq for CanonicalPath {}

impl Hash for CanonicalPath {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bytes().hash(state);
    }
}

/// Name by name, so that all that is in a folder comes straight after it.
impl Ord for CanonicalPath {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |byte: &u8| (*byte != b'/').then_some(*byte);
        self.bytes().iter().map(rank).cmp(other.bytes().iter().map(rank))
    }
}

impl PartialOrd for CanonicalPath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Deref for CanonicalPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for CanonicalPath {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}
