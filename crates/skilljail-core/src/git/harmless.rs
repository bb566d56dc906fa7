//! The git settings that a jail may change in a repository.

use super::config::Setting;

/// Keys whose value never names a program, a file to include, or a place to write.
#[rustfmt::skip]
const HARMLESS: [&str; 55] = [
    "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.symlinks",
    "core.ignorecase", "core.precomposeunicode", "core.autocrlf", "core.eol", "core.safecrlf", "core.quotepath",
    "core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse", "extensions.objectformat",
    "extensions.refstorage", "user.name", "user.email", "author.name", "author.email", "committer.name",
    "committer.email", "init.defaultbranch", "pull.rebase", "pull.ff", "push.default", "push.autosetupremote",
    "fetch.prune", "merge.ff", "merge.conflictstyle", "rebase.autostash", "rebase.autosquash", "rerere.enabled",
    "diff.renames", "diff.algorithm", "color.ui", "gc.auto", "commit.gpgsign", "tag.gpgsign",
    "branch.autosetupmerge", "branch.autosetuprebase", "branch.*.merge", "branch.*.rebase",
    "branch.*.description", "branch.*.vscode-merge-base", "remote.*.fetch", "remote.*.tagopt", "remote.*.prune",
    "remote.*.gh-resolved", "submodule.*.active", "maintenance.auto", "lfs.repositoryformatversion",
    "lfs.*.access", "lfs.*.locksverify", "submodule.active",
];

/// Whether `setting` can make git run nothing, include nothing and write nowhere else.
pub fn is_harmless(setting: &Setting) -> bool {
    HARMLESS.contains(&setting.shape().as_str()) || setting.section == "advice"
}
