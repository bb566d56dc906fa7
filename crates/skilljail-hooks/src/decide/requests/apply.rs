//! `request apply PATH...`: writes the proposed changes to protected files.

use std::collections::BTreeSet;

use anyhow::Result;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::FsPolicy;
use skilljail_core::text::{listed, printable_whole, shell_word};
use skilljail_store::proposal::{Proposal, note_on_references};
use skilljail_store::session_state::{PendingChange, QuestionId, SessionState};

use super::request::{Refused, Request, check_requests_are_open, refuse};
use crate::decide::context::HookContext;

/// A diff is shown whole or not at all.
const MAX_DIFF_BYTES: usize = 16 << 10;
const MAX_DIFF_LINES: usize = 200;

pub fn request(context: &HookContext, state: &SessionState, paths: &[String]) -> Result<Request> {
    check_requests_are_open(context, state)?;
    let (session, proposals) = (&context.session, proposals_for(context, state, paths)?);
    let Some(loaded) = proposals.first().and_then(|first| state.skills().get(&first.skill)) else {
        return refuse("write `skilljail request apply PATH...`.");
    };
    let policy =
        session.resolve_policy(state, &loaded.skill, &session.confinement(state, loaded)?)?;
    let diffs = proposals.iter().map(|proposal| describe(context, &policy.files, proposal));
    let diff = diffs.collect::<Result<String>>()?;
    if diff.len() > MAX_DIFF_BYTES || diff.lines().count() > MAX_DIFF_LINES {
        return refuse(format!(
            "the diff is too long for a dialog (the limits are {MAX_DIFF_LINES} lines and {} KiB). Request fewer files at once, or the user can run this request in a terminal.",
            MAX_DIFF_BYTES >> 10
        ));
    }
    let names = listed(proposals.iter().map(|proposal| context.host().show(&proposal.path)), 8);
    let skills: BTreeSet<_> = proposals.iter().map(|it| format!("\"{}\"", it.skill.name)).collect();
    Ok(Request {
        id: QuestionId::apply(&diff),
        question: format!(
            "{} was refused this change, because it would take effect outside the jail. Write it?\n{diff}",
            listed(skills, 4)
        ),
        change: PendingChange::default(),
        confirmation: format!("applied: {names}. If the command stopped early, run it again."),
        proposals,
    })
}

/// The proposals at or below `paths` that this session's skills have made.
fn proposals_for(
    context: &HookContext,
    state: &SessionState,
    paths: &[String],
) -> Result<Vec<Proposal>> {
    let mut proposals = Vec::new();
    for named in paths {
        if named == "--yes" {
            return refuse("only the user can say yes. Run the request without --yes.");
        }
        let path = CanonicalPath::resolve(&context.origin.cwd.join(context.host().expand(named)))?;
        let mut found = context.session.store.proposals_at(&path);
        found.retain(|it| {
            it.session.as_ref() == Some(&context.session.id)
                && state.skills().get(&it.skill).is_some()
        });
        if found.is_empty() {
            let words = context.vocabulary();
            return refuse(format!(
                "no change to {} is waiting. Run the command that makes it first, or use the {} or {} tool.",
                shell_word(named),
                words.write_tool,
                words.edit_tool
            ));
        }
        found.retain(|proposal| !proposals.contains(proposal));
        proposals.extend(found);
    }
    Ok(proposals)
}

/// The proposal's diff, with a note if the new content would make the client load other files.
fn describe(context: &HookContext, files: &FsPolicy, proposal: &Proposal) -> Result<String> {
    let (host, path) = (context.host(), CanonicalPath::lexical(&proposal.path));
    let in_project = path.below(files.project());
    let name =
        in_project.map_or_else(|| host.show(&path), |it| printable_whole(&it.to_string_lossy()));
    let diff = proposal.diff(&name).map_err(|problem| Refused(format!("{problem}.")))?;
    Ok(diff + &note_on_references(host, files, &path, &proposal.content().unwrap_or_default()))
}
