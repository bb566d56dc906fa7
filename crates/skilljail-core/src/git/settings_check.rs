//! Decides which changes a jail may make to a repository's config.

use std::path::Path;

use super::checked::{Rejection, relative_target};
use super::config::{self, Setting, is_true};
use super::harmless::is_harmless;
use super::layout::git_directory_of;
use super::submodule;
use crate::net::{Host, NetPolicy};
use crate::path::{CanonicalPath, name_matches_any};
use crate::policy::FsPolicy;

/// Keys that choose a remote. git treats an unknown remote as a local path, and runs the hooks there.
const CHOOSES_REMOTE: [&str; 3] =
    ["branch.*.remote", "branch.*.pushremote", "extensions.partialclone"];

/// Keys that require signing. With one turned off, the user's own later commits would go unsigned.
const REQUIRES_SIGNING: [&str; 2] = ["commit.gpgsign", "tag.gpgsign"];

/// git's own ways to update a submodule. Any other value is a command.
const UPDATE_MODES: [&str; 4] = ["checkout", "rebase", "merge", "none"];

#[derive(Clone, Copy)]
pub struct ConfigFile<'a> {
    pub fs: &'a FsPolicy,
    pub path: &'a Path,
}

impl ConfigFile<'_> {
    fn is_submodules(self) -> bool {
        self.path.parent().is_some_and(|dir| submodule::is_git_dir(dir, self.fs.git_directory()))
    }

    /// Whether `worktree` is a directory in the workspace whose `.git` file points back here.
    fn has_checkout(self, worktree: &str) -> bool {
        let Some(git_dir) = self.path.parent() else { return false };
        let checkout = relative_target(git_dir, worktree).filter(|it| self.fs.in_workspace(it));
        let pointed_to = checkout.and_then(|checkout| git_directory_of(&checkout));
        pointed_to.is_some_and(|it| *CanonicalPath::lexical(it) == *git_dir)
    }
}

fn has_remote(settings: &[Setting], name: Option<&str>) -> bool {
    settings.iter().any(|it| it.shape() == "remote.*.url" && it.subsection.as_deref() == name)
}

pub fn validate_config(
    file: Option<ConfigFile>,
    net: &NetPolicy,
    old: &str,
    new: &str,
) -> Result<(), Rejection> {
    let parse = |text| config::parse(text).ok_or(Rejection::NotConfig);
    let (old, new) = (parse(old)?, parse(new)?);
    let lacks = |shape| old.iter().all(|setting| setting.shape() != shape);

    // These may be added, though not changed or removed afterwards.
    let is_addition = |setting: &Setting| match &*setting.shape() {
        // In `config.worktree`, a URL would join those that the remote has in `config`.
        "remote.*.url" if file.is_none_or(|file| file.path.ends_with("config")) => {
            let url = &setting.value;
            // Beside an existing remote, a new one could take over the user's next push.
            let is_first = lacks("remote.*.url");
            let is_allowed_host = || host_of(url).is_some_and(|host| net.allows_some_port(&host));
            !has_remote(&old, setting.subsection.as_deref())
                && ((is_network_url(url) && (is_first || is_allowed_host()))
                    || (is_first && file.is_some_and(|file| is_projects_url(file.fs, url))))
        }
        "extensions.worktreeconfig" => file.is_some() && lacks("extensions.worktreeconfig"),
        shape if REQUIRES_SIGNING.contains(&shape) => {
            is_true(&setting.value) && old.iter().all(|it| it.shape() != shape)
        }
        _ => false,
    };
    // These may be removed, and set to any value for which this gives `Some(true)`.
    let has_safe_value = |setting: &Setting| {
        let value = &*setting.value;
        Some(match &*setting.shape() {
            shape if REQUIRES_SIGNING.contains(&shape) => return None,
            _ if is_harmless(setting) => true,
            shape if CHOOSES_REMOTE.contains(&shape) => {
                value == "." || has_remote(&new, Some(value))
            }
            "remote.*.promisor" | "remote.*.partialclonefilter" => {
                has_remote(&new, setting.subsection.as_deref())
            }
            "submodule.*.url" => is_network_url(value),
            "submodule.*.update" => UPDATE_MODES.contains(&value),
            "core.worktree" => file.filter(|file| file.is_submodules())?.has_checkout(value),
            _ => return None,
        })
    };

    // All other settings must stay, in order: removing one can uncover a value that it overrode.
    let mut kept = old.iter().filter(|setting| has_safe_value(setting).is_none());
    for setting in new.iter().filter(|setting| !is_addition(setting)) {
        let is_allowed = match has_safe_value(setting) {
            Some(is_safe) => is_safe || old.contains(setting),
            None => kept.next() == Some(setting),
        };
        if !is_allowed {
            return Err(Rejection::SettingChanged(setting.shape()));
        }
    }
    kept.next().map_or(Ok(()), |setting| Err(Rejection::SettingRemoved(setting.shape())))
}

/// Whether `url` is the path of the project or its git directory. A jail could replace any other
/// local repository with a symlink.
pub fn is_projects_url(fs: &FsPolicy, url: &str) -> bool {
    let path = Path::new(url.strip_prefix("file://").filter(|it| !it.contains('%')).unwrap_or(url));
    *path == **fs.project() || *path == **fs.git_directory()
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
        && (scp_like || name_matches_any(&forms, url))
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
                validate_config(None, &net, old, &format!("{old}[remote \"b\"]\nurl = {url}\n"));
            assert_eq!(verdict.is_ok(), is_accepted, "{url}");
        }
    }
}
