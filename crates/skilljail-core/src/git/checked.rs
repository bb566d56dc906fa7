//! Validates new content for the files in `.git` that control what git runs, or where it writes.

use std::path::Path;

use super::config::{self, Setting};
pub use super::harmless::is_harmless;
pub use super::layout::Checked;
use super::settings_check::{ConfigFile, validate_config};
use super::submodule;
use crate::net::NetPolicy;
use crate::path::CanonicalPath;
use crate::policy::FsPolicy;

/// Why a jail may not write that content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rejection {
    #[error("it is not UTF-8 text")]
    NotUtf8,
    #[error("it is not plain git config")]
    NotConfig,
    /// Holds the setting's [shape](Setting::shape), as the next one does.
    #[error("a jail may not set or change `{0}`")]
    SettingChanged(String),
    #[error("a jail may not remove `{0}`")]
    SettingRemoved(String),
    #[error("it must point to a worktree or a submodule of the workspace's own repository")]
    ForeignWorktree,
    #[error("a worktree must be inside the workspace")]
    WorktreeOutsideWorkspace,
    #[error("it must point to its own repository")]
    ForeignCommonDir,
    #[error("a rebase may have no `exec` step")]
    ExecStep,
    #[error("it must name one of git's own strategies")]
    ExternalStrategy,
    #[error("`git am` may keep no options")]
    ApplyOptions,
}

/// git's built-in merge strategies. For any other name it runs `git-merge-NAME` from `PATH`.
const STRATEGIES: [&str; 6] = ["ort", "recursive", "resolve", "octopus", "ours", "subtree"];

/// Every rebase command but `exec`.
#[rustfmt::skip]
const TODO_STEPS: [&str; 24] = [
    "pick", "p", "revert", "reword", "r", "edit", "e", "squash", "s", "fixup", "f", "break", "b", "drop", "d",
    "label", "l", "reset", "t", "merge", "m", "update-ref", "u", "noop",
];

impl Checked {
    /// Whether a jail may replace the content `old` of this kind of file by `new`.
    pub fn validate(
        self,
        fs: &FsPolicy,
        net: &NetPolicy,
        old: &[u8],
        new: &[u8],
    ) -> Result<(), Rejection> {
        self.validate_at(None, fs, net, old, new)
    }

    /// With the file's `path`, this accepts more: what is harmless only under a broker's other checks.
    pub fn validate_at(
        self,
        path: Option<&Path>,
        fs: &FsPolicy,
        net: &NetPolicy,
        old: &[u8],
        new: &[u8],
    ) -> Result<(), Rejection> {
        let as_text = |bytes| str::from_utf8(bytes).map_err(|_| Rejection::NotUtf8);
        let text = as_text(new)?;
        let line = text.strip_suffix('\n').unwrap_or(text);
        let require = |is_valid: bool, rejection| if is_valid { Ok(()) } else { Err(rejection) };
        match self {
            Self::Config => {
                validate_config(path.map(|path| ConfigFile { fs, path }), net, as_text(old)?, text)
            }
            Self::Pointer => {
                let target = line.strip_prefix("gitdir: ").and_then(canonical_target);
                let parent = target.as_deref().and_then(Path::parent);
                let known = parent == Some(&fs.git_directory().join("worktrees"));
                let is_submodules = (path.zip(line.strip_prefix("gitdir: ")))
                    .is_some_and(|(path, target)| is_submodule_target(fs, path, target));
                require(known || is_submodules, Rejection::ForeignWorktree)
            }
            Self::Backlink => {
                let target = canonical_target(line).filter(|target| target.ends_with(".git"));
                // Worktrees are part of the workspace, so one elsewhere would widen every later jail.
                let inside =
                    target.is_some_and(|target| fs.in_workspace(&target) || fs.is_private(&target));
                require(inside, Rejection::WorktreeOutsideWorkspace)
            }
            Self::CommonDir => require(line == "../..", Rejection::ForeignCommonDir),
            Self::Todo => {
                let mut steps = text.lines().filter_map(|line| line.split_whitespace().next());
                let plain = steps.all(|step| step.starts_with('#') || TODO_STEPS.contains(&step));
                require(plain, Rejection::ExecStep)
            }
            Self::Strategy => require(STRATEGIES.contains(&line), Rejection::ExternalStrategy),
            Self::SequencerOptions => {
                let settings = config::parse(text).ok_or(Rejection::NotConfig)?;
                let plain = |setting: &Setting| {
                    setting.section == "options"
                        && (setting.key != "strategy" || STRATEGIES.contains(&&*setting.value))
                };
                require(settings.iter().all(plain), Rejection::ExternalStrategy)
            }
            Self::Empty => require(text.trim().is_empty(), Rejection::ApplyOptions),
        }
    }
}

/// The path in a `.git` or `gitdir` file, if it is absolute and has no symlink or `..` in it. A
/// relative path would lead elsewhere once its directory was moved.
fn canonical_target(target: &str) -> Option<CanonicalPath> {
    if target.contains(char::is_control) || target != target.trim() {
        return None;
    }
    let resolved = CanonicalPath::resolve(Path::new(target)).ok()?;
    (resolved.as_os_str() == target).then_some(resolved)
}

/// Where `../../a/b` leads from `base`, if it has that form and no symlink in it.
pub(super) fn relative_target(base: &Path, text: &str) -> Option<CanonicalPath> {
    let mut names = text.split('/').skip_while(|name| *name == "..");
    let is_plain = names.all(|name| !matches!(name, "" | "." | "..")) && text == text.trim();
    canonical_target(CanonicalPath::lexical(base.join(text)).to_str().filter(|_| is_plain)?)
}

/// Whether the `.git` file `pointer` may hold `target`, as a submodule's does.
fn is_submodule_target(fs: &FsPolicy, pointer: &Path, target: &str) -> bool {
    // Once its directory is moved, a relative path leads elsewhere. Below a `.git`, all is checked.
    let relative = || {
        relative_target(pointer.parent()?, target)
            .filter(|_| target.split('/').any(|it| it == ".git"))
    };
    let target = canonical_target(target).or_else(relative);
    target.is_some_and(|target| submodule::is_git_dir(&target, fs.git_directory()))
}
