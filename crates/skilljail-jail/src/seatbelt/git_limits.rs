//! The git commands that a Linux jail allows and Seatbelt cannot, each known by the file that it writes.
//!
//! Each of these files can name a program for the user's own git to run. The broker checks such a
//! file's content before it lands, and Seatbelt sees only its path.

use skilljail_core::git::layout::Role;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, FileKind, FsPolicy, Refusal};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GitLimit {
    NewRepository,
    Worktree,
    Sequence,
    Config,
}

impl GitLimit {
    /// The limit behind a refused write to `path`, unless a Linux jail would refuse that too.
    pub fn at(files: &FsPolicy, path: &CanonicalPath) -> Option<Self> {
        let allowed_on_linux = |verdict: Result<_, Refusal>| {
            matches!(verdict, Ok(_) | Err(Refusal::Git(Role::Entry | Role::Checked(_))))
        };
        if !allowed_on_linux(files.decide(Access::Write, path))
            && !allowed_on_linux(files.decide_write(path, FileKind::Folder))
        {
            return None;
        }
        let names = path.iter().map(|name| name.to_str().unwrap_or_default());
        let names = Vec::from_iter(names.skip_while(|name| *name != ".git"));
        let is_sequence = |it: &&str| ["rebase-merge", "rebase-apply", "sequencer"].contains(it);
        match names[..] {
            [_] => Some(Self::NewRepository),
            _ if names.iter().any(is_sequence) => Some(Self::Sequence),
            [_, .., name] if name.starts_with("config") => Some(Self::Config),
            [_, "worktrees", ..] => Some(Self::Worktree),
            _ => None,
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::NewRepository => {
                "on macOS a jail cannot run git init or git clone in the project; run it in $TMPDIR, and then move the folder here"
            }
            Self::Worktree => {
                "on macOS a jail cannot add or remove a worktree, since it cannot check the files that tell git where that is"
            }
            Self::Sequence => {
                "on macOS a jail cannot rebase, run git am or pick several commits at once, since it cannot check their list of steps; git merge works, and so does picking one commit at a time"
            }
            Self::Config => {
                "on macOS a jail cannot change a repository's config; use `git -c`, or --no-track for a new branch"
            }
        }
    }
}
