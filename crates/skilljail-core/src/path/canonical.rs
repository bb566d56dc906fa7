//! Resolves symlinks in a path as the kernel would. The policy, the hooks and the broker share this
//! one implementation, so that they cannot disagree on which file a path names.

use std::cmp::Ordering;
use std::ffi::{OsStr, OsString};
use std::hash::{Hash, Hasher};
use std::io;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::aliases::{self, is_case_insensitive, respelled_as};

/// Linux's `MAXSYMLINKS`: the most symlinks that one lookup follows.
const MAX_SYMLINKS: usize = 40;
/// No syscall takes a path longer than `PATH_MAX`. This leaves room for a deep working directory
/// before it, and bounds the time of a walk, which grows with the square of the length.
pub const MAX_PATH_BYTES: usize = 2 * 4096;

/// An absolute path with no `.`, `..` or symlink in it. It need not exist.
///
/// It has only one spelling, so it is compared byte for byte. `Path` would parse both sides into
/// components each time, and the broker makes hundreds of comparisons for each `open`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CanonicalPath(PathBuf);

/// A symlink that was followed while resolving a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Symlink {
    pub at: PathBuf,
    pub target: PathBuf,
}

/// One component in [`CanonicalPath::walk`].
pub struct WalkStep<'a> {
    /// The path so far, ending in this component.
    pub path: &'a Path,
    /// Whether this is the final component.
    pub last: bool,
    /// Whether a `..` follows, which the kernel allows only from a directory that exists.
    pub before_parent: bool,
}

impl CanonicalPath {
    /// Resolves an absolute path on this host. Missing components are kept as written.
    pub fn resolve(path: &Path) -> io::Result<Self> {
        Self::resolve_with_symlinks(path).map(|(path, _)| path)
    }

    /// Like [`Self::resolve`], and also returns the symlinks that it followed.
    pub fn resolve_with_symlinks(path: &Path) -> io::Result<(Self, Vec<Symlink>)> {
        if path.as_os_str().len() > MAX_PATH_BYTES {
            return Err(rustix::io::Errno::NAMETOOLONG.into());
        }
        #[cfg(target_os = "linux")]
        if has_no_symlink(path) {
            return Ok((Self(path.into()).with_long_names(), Vec::new()));
        }
        let mut symlinks = Vec::new();
        let resolved = Self::walk(path, |step| {
            let target = step.path.read_link().ok();
            symlinks.extend(target.clone().map(|target| Symlink { at: step.path.into(), target }));
            Ok(target)
        })?;
        Ok((resolved.with_stored_names(), symlinks))
    }

    /// Resolves `path` one component at a time. `read_link` returns the target of a component that
    /// is a symlink to be followed.
    pub fn walk(
        path: &Path,
        mut read_link: impl FnMut(WalkStep) -> io::Result<Option<PathBuf>>,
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
            let Some(target) = read_link(step)? else { continue };
            followed += 1;
            if followed > MAX_SYMLINKS {
                return Err(rustix::io::Errno::LOOP.into());
            }
            resolved.pop();
            if target.is_absolute() {
                resolved = "/".into();
            }
            push_reversed(&mut pending, &target);
        }
        Ok(Self(resolved))
    }

    /// Trusts the caller that `path` has no symlink, as when the kernel or another of SkillJail's
    /// processes resolved it. Prefer a constructor that says why: [`Self::child`], [`Self::in_jail`].
    pub fn assume(path: impl AsRef<Path>) -> Self {
        Self::lexical(path)
    }

    pub fn root() -> Self {
        Self("/".into())
    }

    /// One of the jail's fixed paths, such as [`crate::system::TMP`]. The jail creates
    /// these itself, so the host's symlinks have no bearing on them.
    pub fn in_jail(path: &'static str) -> Self {
        Self::lexical(path)
    }

    /// `path` as it is written, with `.` and `..` removed and no symlink followed.
    ///
    /// This is for judging a name in addition to the file that it resolves to. It never shows that
    /// opening `path` is allowed.
    pub fn lexical(path: impl AsRef<Path>) -> Self {
        if is_normalized(path.as_ref()) {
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

    /// The entry `name` of this directory. If that is a symlink, the result names the symlink
    /// itself, as with `lstat` or `O_NOFOLLOW`.
    pub fn child(&self, name: impl AsRef<Path>) -> Self {
        Self::lexical(self.0.join(name))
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
        strip_base(self.bytes(), base.bytes()).map(|rest| Path::new(OsStr::from_bytes(rest)))
    }

    /// As [`Path::starts_with`], comparing bytes where it can.
    pub fn starts_with(&self, base: impl AsRef<Path>) -> bool {
        let base = base.as_ref();
        if is_normalized(base) {
            strip_base(self.bytes(), base.as_os_str().as_bytes()).is_some()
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

    /// Whether one of the two paths is the other, or lies inside it.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.is_within(other) || other.is_within(self)
    }

    /// As [`Self::is_within`], under any spelling that the filesystem accepts for `base`.
    pub(crate) fn is_within_alias(&self, base: &Self) -> bool {
        self.is_within(base) || respelled_as(self, base, is_case_insensitive).is_some()
    }

    /// Whether the filesystem takes this path and `other` for the same one.
    pub(crate) fn is_alias_of(&self, other: &Self) -> bool {
        self.is_within_alias(other) && self.iter().count() == other.iter().count()
    }

    /// If this path starts with another spelling of some of `known`: the path in their spelling.
    pub(crate) fn spelled_like<'a>(&self, known: impl Iterator<Item = &'a Self>) -> Option<Self> {
        known.fold(None, |respelled, known| {
            let current = respelled.as_ref().unwrap_or(self);
            respelled_as(current, known, is_case_insensitive).map(Self).or(respelled)
        })
    }

    /// This path with each 8.3 short name, such as `ENV~1`, replaced by the name that it stands for.
    pub fn with_long_names(self) -> Self {
        aliases::with_long_names(&self).map_or(self, Self)
    }

    /// This path with each existing name spelled as the filesystem stores it.
    ///
    /// macOS opens `~/.SSH` as `~/.ssh`, and a decomposed `é` as a composed one. Its `realpath`
    /// returns the stored names, which are also what its sandbox matches.
    pub(crate) fn with_stored_names(self) -> Self {
        if !cfg!(target_os = "macos") {
            return self.with_long_names();
        }
        aliases::with_real_prefix(&self, |it| it.canonicalize().ok()).map_or(self, Self::lexical)
    }

    fn bytes(&self) -> &[u8] {
        self.0.as_os_str().as_bytes()
    }
}

/// Whether a symlink inside one of the `untrusted` directories led to a `target` outside it.
pub(crate) fn symlink_escapes(
    symlinks: &[Symlink],
    target: &CanonicalPath,
    untrusted: &[CanonicalPath],
) -> bool {
    symlinks.iter().any(|link| {
        untrusted.iter().any(|root| link.at.starts_with(root) && !target.is_within(root))
    })
}

/// The relative path from the directory `from` to `to`. Both are absolute and normalized.
pub fn relative(from: &Path, to: &Path) -> PathBuf {
    let common = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    from.iter().skip(common).map(|_| "..".as_ref()).chain(to.iter().skip(common)).collect()
}

/// [`CanonicalPath::below`] on the bytes of two paths that have no `.`, `..` or extra slash.
pub(crate) fn strip_base<'a>(path: &'a [u8], base: &[u8]) -> Option<&'a [u8]> {
    match path.split_at_checked(base.len())? {
        (start, rest) if base == b"/" => (start == base).then_some(rest),
        (start, rest @ [] | [b'/', rest @ ..]) => (start == base).then_some(rest),
        _ => None,
    }
}

/// Whether `path` is absolute, with no `.`, `..` or extra slash.
fn is_normalized(path: &Path) -> bool {
    let names = path.as_os_str().as_bytes().strip_prefix(b"/");
    names.is_some_and(|it| {
        it.split(|byte| *byte == b'/').all(|name| !matches!(name, b"" | b"." | b".."))
    })
}

/// One `openat2` with `RESOLVE_NO_SYMLINKS` saves a `readlink` for each component of most paths.
/// Any other error, such as `ENOSYS`, gives `false`.
#[cfg(target_os = "linux")]
fn has_no_symlink(path: &Path) -> bool {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    // `ENOENT` proves nothing about a path with `..`, which could lead from the missing name back to
    // a symlink.
    is_normalized(path)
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

/// Orders by component, so that a directory's contents come directly after it.
impl Ord for CanonicalPath {
    fn cmp(&self, other: &Self) -> Ordering {
        let (ours, theirs) = (self.bytes(), other.bytes());
        let rank = |byte: &u8| (*byte != b'/').then_some(*byte);
        match ours.iter().zip(theirs).find(|(a, b)| a != b) {
            Some((a, b)) => rank(a).cmp(&rank(b)),
            None => ours.len().cmp(&theirs.len()),
        }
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
