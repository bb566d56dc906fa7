//! `request apply` at a shell: shows the proposals for some paths as diffs, and writes them on a yes.

use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use skilljail_core::host_env::HostEnv;
use skilljail_core::manifest::Manifest;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{FsPolicy, Policy, Scope};
use skilljail_core::text::{listed, shell_word};
use skilljail_core::workspace::Workspace;
use skilljail_store::audit::Event;
use skilljail_store::proposal::{Proposal, note_on_references};

use crate::context::CliContext;

pub fn apply(cli: &CliContext, paths: &[String], yes: bool) -> Result<bool> {
    ensure!(!paths.is_empty(), "name the files: skilljail request apply PATH...");
    let (host, mut proposals) = (cli.host(), Vec::new());
    for written in paths {
        let path = CanonicalPath::resolve(&cli.cwd.join(host.expand(written)))?;
        let mut found = cli.store.proposals_at(&path);
        if found.is_empty() {
            eprintln!(
                "skilljail: no refused change to {} is kept; nothing was written",
                shell_word(written)
            );
            return Ok(false);
        }
        found.retain(|proposal| !proposals.contains(proposal));
        proposals.extend(found);
    }
    let mut changes = String::new();
    // A policy walks its project to find references, so the proposals of one project share one.
    for group in proposals.chunk_by(|a, b| (&a.project, &a.skill) == (&b.project, &b.skill)) {
        let files = fs_policy_of(host, &group[0])?;
        for proposal in group {
            let path = CanonicalPath::lexical(&proposal.path);
            let diff = proposal.diff(&host.show(&path)).map_err(|problem| anyhow!(problem))?;
            changes += &format!("From {}:\n{diff}", proposal.skill.name);
            changes +=
                &note_on_references(host, &files, &path, &proposal.content().unwrap_or_default());
        }
    }
    if !cli.confirm(yes, &changes, "Write it?")? {
        return Ok(false);
    }
    cli.store.apply_proposals(&proposals)?;
    for proposal in &proposals {
        let (session, paths) =
            (proposal.session.as_deref(), vec![proposal.path.to_string_lossy().into()]);
        cli.store.audit(session).record(&proposal.skill.name, Event::Write { paths })?;
    }
    let written: Vec<_> = proposals.iter().map(|proposal| &proposal.path).collect();
    let names = listed(written.iter().map(|path| host.show(path)), 20);
    cli.report(
        json!({"applied": written}),
        format!("{}Applied: {names}.", if yes { &*changes } else { "" }),
    );
    Ok(true)
}

/// The rules of the project where the change was refused, wherever this command is run.
fn fs_policy_of(host: &HostEnv, proposal: &Proposal) -> Result<FsPolicy> {
    let workspace = Workspace::open(host, &proposal.project, &[])?;
    let scope = Scope::new(host, &workspace, &proposal.skill);
    Ok(Policy::resolve(&Manifest::workspace_only(), scope)?.files)
}
