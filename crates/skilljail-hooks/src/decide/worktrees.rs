//! The client creates a git worktree with its own git, outside any jail. That checks out whatever
//! protected file a jail has committed, and the client then loads it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use skilljail_core::denial::Denial;
use skilljail_core::git::ReadError;
use skilljail_core::git::history::History;
use skilljail_core::git::layout::git_directory_of;
use skilljail_core::policy::{FsPolicy, Policy};
use skilljail_core::skill::Skill;
use skilljail_core::text::{listed, printable};

use super::context::HookContext;
use crate::decision::{Decision, Reason};

/// The revisions that a worktree may start from. The client's choice depends on a setting and on
/// the remote, so all of them are checked.
const BASES: [&str; 4] = ["HEAD", "origin/HEAD", "origin/main", "origin/master"];

/// Asks first, if a new worktree could hold a protected file that a jail committed.
pub fn decide(context: &HookContext, skill: &Skill, policy: &Policy) -> Result<Decision> {
    let problem = match untrusted_files(context, &policy.files) {
        Ok(paths) if paths.is_empty() => return Ok(Decision::allow(Reason::WithinPolicy)),
        Ok(paths) => {
            let names = listed(paths.iter().map(|path| path.display()), 5);
            format!("it could check out a version of {names} that a jail may have committed")
        }
        Err(error) => format!(
            "it could check out a protected file that a jail has committed, since the repository cannot be checked ({})",
            printable(error.to_string())
        ),
    };
    if context.is_strict()? || !context.origin.can_ask {
        return context.deny(skill, Denial::new("have a worktree made".into(), problem, None));
    }
    let question = format!(
        "SkillJail: \"{}\" wants a worktree, and {problem}. {} would then obey it. Allow it only if you know where that change came from.",
        skill.name,
        context.vocabulary().client
    );
    Ok(Decision::ask(Reason::ProtectedFile, question))
}

/// The protected files that a jail may have committed, in the repository of the working directory
/// and in that of the project.
fn untrusted_files(
    context: &HookContext,
    files: &FsPolicy,
) -> Result<BTreeSet<PathBuf>, ReadError> {
    let git_directories: BTreeSet<_> = [&*context.origin.cwd, files.project()]
        .iter()
        .filter_map(|directory| directory.ancestors().find_map(git_directory_of))
        .collect();
    let (mut history, mut untrusted) = (History::of(context.host()), BTreeSet::new());
    for git_directory in &git_directories {
        for base in BASES {
            untrusted.extend(history.untrusted_in_checkout(files, git_directory, base)?);
        }
    }
    Ok(untrusted)
}
