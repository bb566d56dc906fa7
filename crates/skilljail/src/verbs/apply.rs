//! `request apply` at a shell, where the person who runs it is the one to ask.

use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use skilljail_core::machine::Machine;
use skilljail_core::manifest::Manifest;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Files, Policy, Scope};
use skilljail_core::text::{listed, word};
use skilljail_core::workspace::Workspace;
use skilljail_store::audit::Event;
use skilljail_store::proposal::{Proposal, note_on_references};

use crate::context::CliContext;

pub fn apply(cli: &CliContext, paths: &[String], yes: bool) -> Result<bool> {
    ensure!(!paths.is_empty(), "name the files: skilljail request apply PATH...");
    let (machine, mut proposals) = (cli.machine(), Vec::new());
    for written in paths {
        let path = CanonicalPath::resolve(&cli.cwd.join(machine.expand(written)))?;
        let mut found = cli.store.proposals_at(&path);
        if found.is_empty() {
            eprintln!(
                "skilljail: no refused change to {} is kept; nothing was written",
                word(written)
            );
            return Ok(false);
        }
        found.retain(|proposal| !proposals.contains(proposal));
        proposals.extend(found);
    }
    let mut changes = String::new();
    // Each policy walks its project once, so neighbours share one.
    for group in proposals.chunk_by(|a, b| (&a.project, &a.skill) == (&b.project, &b.skill)) {
        let files = files_of(machine, &group[0])?;
        for proposal in group {
            let path = CanonicalPath::assume(&proposal.path);
            let diff = proposal.diff(&machine.show(&path)).map_err(|problem| anyhow!(problem))?;
            changes += &format!("From {}:\n{diff}", proposal.skill.name);
            changes += &note_on_references(
                machine,
                &files,
                &path,
                &proposal.content().unwrap_or_default(),
            );
        }
    }
    if !cli.confirm(yes, &changes, "Write it?")? {
        return Ok(false);
    }
    cli.store.apply(&proposals)?;
    for proposal in &proposals {
        let (session, paths) =
            (proposal.session.as_deref(), vec![proposal.path.to_string_lossy().into()]);
        cli.store.audit(session).record(&proposal.skill.name, Event::Write { paths })?;
    }
    let written: Vec<_> = proposals.iter().map(|proposal| &proposal.path).collect();
    let names = listed(written.iter().map(|path| machine.show(path)), 20);
    cli.report(
        json!({"applied": written}),
        format!("{}Applied: {names}.", if yes { &*changes } else { "" }),
    );
    Ok(true)
}

/// The rules of the project where the change was refused, wherever this command is run.
fn files_of(machine: &Machine, proposal: &Proposal) -> Result<Files> {
    let workspace = Workspace::open(machine, &proposal.project, &[])?;
    let scope = Scope::new(machine, &workspace, &proposal.skill);
    Ok(Policy::resolve(&Manifest::workspace_only(), scope)?.files)
}
