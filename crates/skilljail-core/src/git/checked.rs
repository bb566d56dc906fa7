//! The content checks for the files that steer git.

use std::path::Path;

use serde::Serialize;

use super::config::{self, Setting};
use crate::net::{Host, NetPolicy};
use crate::path::{CanonicalPath, name_matches};
use crate::policy::Files;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Checked {
    Config,
    /// A worktree's `.git` file.
    Pointer,
    /// `worktrees/NAME/gitdir`, which names that `.git` file.
    Backlink,
    CommonDir,
    /// The steps of a rebase, which can include `exec`.
    Todo,
    /// Git runs `git-merge-STRATEGY`.
    Strategy,
    SequencerOptions,
    /// Options for `git apply`, some of which write to any path.
    Empty,
}

/// Keys whose value never names a program, a file to include, or a place to write.
#[rustfmt::skip]
const HARMLESS: [&str; 51] = [
    "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.symlinks",
    "core.ignorecase", "core.precomposeunicode", "core.autocrlf", "core.eol", "core.safecrlf", "core.quotepath",
    "core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse", "extensions.objectformat",
    "extensions.refstorage", "user.name", "user.email", "author.name", "author.email", "committer.name",
    "committer.email", "init.defaultbranch", "pull.rebase", "pull.ff", "push.default", "push.autosetupremote",
    "fetch.prune", "merge.ff", "merge.conflictstyle", "rebase.autostash", "rebase.autosquash", "rerere.enabled",
    "diff.renames", "diff.algorithm", "color.ui", "gc.auto", "commit.gpgsign", "tag.gpgsign",
    "branch.autosetupmerge", "branch.autosetuprebase", "branch.*.merge", "branch.*.rebase",
    "branch.*.description", "branch.*.vscode-merge-base", "remote.*.fetch", "remote.*.tagopt", "remote.*.prune",
    "remote.*.gh-resolved", "submodule.*.active", "maintenance.auto",
];

/// Keys that choose a remote. Git takes an unknown name for a path, and runs the hooks there.
const CHOOSES_REMOTE: [&str; 2] = ["branch.*.remote", "branch.*.pushremote"];

const STRATEGIES: [&str; 6] = ["ort", "recursive", "resolve", "octopus", "ours", "subtree"];

#[rustfmt::skip]
const TODO_STEPS: [&str; 24] = [
    "pick", "p", "revert", "reword", "r", "edit", "e", "squash", "s", "fixup", "f", "break", "b", "drop", "d",
    "label", "l", "reset", "t", "merge", "m", "update-ref", "u", "noop",
];

pub fn is_harmless(setting: &Setting) -> bool {
    HARMLESS.contains(&setting.shape().as_str()) || setting.section == "advice"
}

impl Checked {
    /// Whether a file, which now holds `old`, may hold `new`. If not, says why.
    pub fn accept(
        self,
        files: &Files,
        net: &NetPolicy,
        old: &[u8],
        new: &[u8],
    ) -> Result<(), String> {
        let text = std::str::from_utf8(new).map_err(|_| "it is not UTF-8 text")?;
        let line = text.strip_suffix('\n').unwrap_or(text);
        let require =
            |fine: bool, problem: &str| if fine { Ok(()) } else { Err(problem.to_owned()) };
        match self {
            Self::Config => accept_config(
                net,
                std::str::from_utf8(old).map_err(|_| "it is not UTF-8 text")?,
                text,
            ),
            Self::Pointer => {
                let target = line.strip_prefix("gitdir: ").and_then(plain_target);
                let parent = target.as_deref().and_then(Path::parent);
                let known = parent == Some(&files.git_directory().join("worktrees"));
                require(known, "it must point to a worktree of the workspace's own repository")
            }
            Self::Backlink => {
                let target = plain_target(line).filter(|target| target.ends_with(".git"));
                // A worktree counts as workspace from then on, so one elsewhere would widen every jail.
                let inside = target
                    .is_some_and(|target| files.in_workspace(&target) || files.is_private(&target));
                require(inside, "a worktree must be inside the workspace")
            }
            Self::CommonDir => require(line == "../..", "it must point to its own repository"),
            Self::Todo => {
                let mut steps = text.lines().filter_map(|line| line.split_whitespace().next());
                let plain = steps.all(|step| step.starts_with('#') || TODO_STEPS.contains(&step));
                require(plain, "a rebase may have no `exec` step")
            }
            Self::Strategy => {
                require(STRATEGIES.contains(&line), "it must name one of git's own strategies")
            }
            Self::SequencerOptions => {
                let settings = config::parse(text).ok_or("it is not plain git config")?;
                let plain = |setting: &Setting| {
                    setting.section == "options"
                        && (setting.key != "strategy" || STRATEGIES.contains(&&*setting.value))
                };
                require(settings.iter().all(plain), "it must name one of git's own strategies")
            }
            Self::Empty => require(text.trim().is_empty(), "`git am` may keep no options"),
        }
    }
}

/// Where a pointer leads, if it is written in canonical form. A relative one would lead elsewhere
/// once its folder was moved.
fn plain_target(target: &str) -> Option<CanonicalPath> {
    if target.contains(char::is_control) || target != target.trim() {
        return None;
    }
    let resolved = CanonicalPath::resolve(Path::new(target)).ok()?;
    (resolved.as_os_str() == target).then_some(resolved)
}

fn accept_config(net: &NetPolicy, old: &str, new: &str) -> Result<(), String> {
    let parse = |text| config::parse(text).ok_or("it is not plain git config");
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

    // Whatever else was there must stay, in order: removing a setting can uncover a worse one.
    let mut kept = old.iter().filter(|setting| !is_harmless(setting) && !chooses_remote(setting));
    for setting in new.iter().filter(|setting| !is_harmless(setting) && !is_new_remote(setting)) {
        let fine = if chooses_remote(setting) {
            setting.value == "." || has_remote(&new, Some(&setting.value)) || old.contains(setting)
        } else {
            kept.next() == Some(setting)
        };
        if !fine {
            return Err(format!("a jail may not set or change `{}`", setting.shape()));
        }
    }
    kept.next()
        .map_or(Ok(()), |setting| Err(format!("a jail may not remove `{}`", setting.shape())))
}

/// `None` where git could find another host in it than we do.
fn host_of(url: &str) -> Option<Host> {
    let authority = match url.split_once("://") {
        None => url.split(':').next(),
        Some(("http" | "https", rest)) => rest.split('/').next(),
        // Git decodes these whole before it looks for the host, so `%2F` would end it early.
        Some(("ssh", rest)) => rest.split('/').next().filter(|part| !part.contains('%')),
        Some(("git", rest)) => rest.split('/').next().filter(|part| !part.contains(['%', '@'])),
        Some(_) => None,
    }?;
    authority.rsplit('@').next()?.split(':').next()?.parse().ok()
}

/// Not a local path, whose hooks a push would run, nor `ext::`, nor an option for ssh.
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
    fn a_second_remote_is_judged_by_the_host_that_git_would_dial() {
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
            let verdict = accept_config(&net, old, &format!("{old}[remote \"b\"]\nurl = {url}\n"));
            assert_eq!(verdict.is_ok(), is_accepted, "{url}");
        }
    }
}
