//! Validates new content for the files in `.git` that control what git runs, or where it writes.

use std::path::Path;

use super::config::{self, Setting};
pub use super::harmless::is_harmless;
pub use super::layout::Checked;
use crate::net::{Host, NetPolicy};
use crate::path::{CanonicalPath, name_matches};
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
    #[error("it must point to a worktree of the workspace's own repository")]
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

/// Keys that choose a remote. git treats an unknown remote as a local path, and runs the hooks there.
const CHOOSES_REMOTE: [&str; 2] = ["branch.*.remote", "branch.*.pushremote"];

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
        let as_text = |bytes| str::from_utf8(bytes).map_err(|_| Rejection::NotUtf8);
        let text = as_text(new)?;
        let line = text.strip_suffix('\n').unwrap_or(text);
        let require = |is_valid: bool, rejection| if is_valid { Ok(()) } else { Err(rejection) };
        match self {
            Self::Config => validate_config(net, as_text(old)?, text),
            Self::Pointer => {
                let target = line.strip_prefix("gitdir: ").and_then(canonical_target);
                let parent = target.as_deref().and_then(Path::parent);
                let known = parent == Some(&fs.git_directory().join("worktrees"));
                require(known, Rejection::ForeignWorktree)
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

fn validate_config(net: &NetPolicy, old: &str, new: &str) -> Result<(), Rejection> {
    let parse = |text| config::parse(text).ok_or(Rejection::NotConfig);
    let (old, new) = (parse(old)?, parse(new)?);
    let has_remote = |settings: &[Setting], name: Option<&str>| {
        settings.iter().any(|setting| {
            setting.shape() == "remote.*.url" && setting.subsection.as_deref() == name
        })
    };
    // Beside an existing remote, a new one could take over the user's next push.
    let is_first = !old.iter().any(|setting| setting.shape() == "remote.*.url");
    let is_new_remote = |setting: &Setting| {
        setting.shape() == "remote.*.url"
            && !has_remote(&old, setting.subsection.as_deref())
            && is_network_url(&setting.value)
            && (is_first || host_of(&setting.value).is_some_and(|host| net.allows_some_port(&host)))
    };
    let chooses_remote = |setting: &Setting| CHOOSES_REMOTE.contains(&setting.shape().as_str());

    // All other settings must stay, in order: removing one can uncover a value that it overrode.
    let mut kept = old.iter().filter(|setting| !is_harmless(setting) && !chooses_remote(setting));
    for setting in new.iter().filter(|setting| !is_harmless(setting) && !is_new_remote(setting)) {
        let is_allowed = if chooses_remote(setting) {
            setting.value == "." || has_remote(&new, Some(&setting.value)) || old.contains(setting)
        } else {
            kept.next() == Some(setting)
        };
        if !is_allowed {
            return Err(Rejection::SettingChanged(setting.shape()));
        }
    }
    kept.next().map_or(Ok(()), |setting| Err(Rejection::SettingRemoved(setting.shape())))
}

/// The host of a remote's URL. `None` where git might parse a different host out of it.
fn host_of(url: &str) -> Option<Host> {
    let authority = match url.split_once("://") {
        None => url.split(':').next(),
        Some(("http" | "https", rest)) => rest.split('/').next(),
        // git percent-decodes these URLs before it splits them, so `%2F` would end the host early.
        Some(("ssh", rest)) => rest.split('/').next().filter(|part| !part.contains('%')),
        Some(("git", rest)) => rest.split('/').next().filter(|part| !part.contains(['%', '@'])),
        Some(_) => None,
    }?;
    authority.rsplit('@').next()?.split(':').next()?.parse().ok()
}

/// Rules out a local path, whose hooks a push would run, an `ext::` command, and a host that ssh
/// would take for an option.
fn is_network_url(url: &str) -> bool {
    let plain = url.chars().all(|c| c.is_ascii_alphanumeric() || "/:@._-~+%".contains(c));
    let forms = ["https://*", "http://*", "ssh://*", "git://*"];
    let scp_like = url.split_once(':').is_some_and(|(host, path)| {
        host.contains('@') && !host.contains('/') && !path.starts_with([':', '/', '-'])
    });
    plain
        && !url.starts_with('-')
        && !url.contains("//-")
        && !url.contains("@-")
        && (scp_like || forms.iter().any(|form| name_matches(form, url)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_remote_is_checked_against_the_host_that_git_would_connect_to() {
        let net = NetPolicy::new(vec!["git.test".parse().unwrap()]);
        let old = "[remote \"origin\"]\nurl = https://git.test/a\n";
        for (url, is_accepted) in [
            ("https://me%40a.test@git.test/b", true),
            ("ssh://git@git.test:22/a%20b", true),
            ("git://git.test/b", true),
            ("git@git.test:b", true),
            ("ssh://other.test%2F@git.test/b", false),
            ("git://other.test%2F@git.test/b", false),
            ("git://other.test:9418@git.test/b", false),
            ("git@other.test:b://git.test/b", false),
        ] {
            let verdict =
                validate_config(&net, old, &format!("{old}[remote \"b\"]\nurl = {url}\n"));
            assert_eq!(verdict.is_ok(), is_accepted, "{url}");
        }
    }
}
