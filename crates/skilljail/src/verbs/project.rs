//! `project`: shows, drafts and approves the project's profile.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result, bail};
use serde_json::json;
use skilljail_core::authorize::check_approvals_are_the_users;
use skilljail_core::manifest::Grant;
use skilljail_core::profile::{self, Draft, ProfileFile};
use skilljail_core::text::printable_whole;
use skilljail_core::workspace::Workspace;
use skilljail_store::project::{Holder, ProfileSource, ProjectGrant, ProjectRecord};

use crate::arguments::ProjectTask;
use crate::context::CliContext;

pub fn project(cli: &CliContext, task: Option<ProjectTask>) -> Result<bool> {
    let workspace = cli.workspace()?;
    check_approvals_are_the_users(cli.host(), workspace.project())?;
    match task {
        None => show(cli, &workspace),
        Some(ProjectTask::Init { write }) => init(cli, &workspace, write),
        Some(ProjectTask::Approve { yes }) => approve(cli, &workspace, yes),
    }
}

/// How the project's profile compares with what the user has approved.
#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum ProfileState {
    None,
    Unapproved,
    Approved,
    Changed,
}

/// A rule in force, and where it came from.
struct Row {
    grant: Grant,
    /// `*`, `PLUGIN:*` or a skill, as `revoke` takes it.
    holder: String,
    source: Source,
}

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    File,
    Draft,
    Grant,
    Request,
    Session,
}

impl Source {
    fn describe(self) -> &'static str {
        match self {
            Self::File => profile::FILE,
            Self::Draft => "the draft that you approved",
            Self::Grant => "your grant",
            Self::Request => "your yes to a request",
            Self::Session => "your yes, for this session",
        }
    }
}

fn rows(cli: &CliContext, workspace: &Workspace, record: &ProjectRecord) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    if let Some(approved) =
        record.profile.as_ref().filter(|it| it.is_in_force(workspace.repository()))
    {
        let source =
            if approved.source == ProfileSource::Draft { Source::Draft } else { Source::File };
        rows.extend(approved.manifest.grants().into_iter().map(|grant| Row {
            grant,
            holder: "*".into(),
            source,
        }));
    }
    for ProjectGrant { holder, grant, is_typed, .. } in record.grants.clone() {
        rows.push(Row {
            grant,
            holder: holder.name,
            source: if is_typed { Source::Grant } else { Source::Request },
        });
    }
    if let Some(session) = &cli.session {
        let (state, holders) = (session.load_state()?, [Holder::project()]);
        let granted = state.consent().grants_of(&holders).cloned();
        rows.extend(granted.map(|grant| Row {
            grant,
            holder: "*".into(),
            source: Source::Session,
        }));
    }
    Ok(rows)
}

fn show(cli: &CliContext, workspace: &Workspace) -> Result<bool> {
    let (repository, record) = (workspace.repository(), cli.store.project_of(workspace)?);
    let rows = rows(cli, workspace, &record)?;
    let mut text = format!("Project: {}\n", cli.host().show(&repository.root));
    text += if rows.is_empty() {
        "Its profile grants nothing.\n"
    } else {
        "In force, for each skill that may change the project:\n"
    };
    for Row { grant, holder, source } in &rows {
        let only = if holder == "*" { String::new() } else { format!(", for {holder} only") };
        let rule = format!("{} {}", grant.kind, printable_whole(&grant.value));
        text += &format!("  {rule:<32}  from {}{only}\n", source.describe());
    }
    let denied: Vec<_> =
        profile::denied(cli.host(), workspace).into_iter().map(|it| it.text).collect();
    text.extend(denied.iter().map(|path| {
        format!("  {:<32}  from {}\n", format!("deny {}", printable_whole(path)), profile::FILE)
    }));
    let (file, pending) =
        (ProfileFile::of(repository), cli.store.pending_profile(&record, workspace));
    let state = match (&record.profile, &file) {
        (Some(approved), _) if !approved.is_in_force(repository) => ProfileState::Changed,
        (Some(approved), Some(_)) if approved.source == ProfileSource::Draft => {
            ProfileState::Unapproved
        }
        (Some(_), _) => ProfileState::Approved,
        (None, Some(_)) => ProfileState::Unapproved,
        (None, None) => ProfileState::None,
    };
    if state == ProfileState::Changed {
        text += &format!(
            "{} has {} since you approved it, and so grants nothing.\n",
            profile::FILE,
            if file.is_some() { "changed" } else { "gone" }
        );
    }
    match &pending {
        Ok(Some(offer)) => {
            text += &format!(
                "Not approved yet. {}To approve it: {} project approve\n",
                offer.summary(),
                cli.host().command_name()
            )
        }
        Ok(None) => {}
        Err(error) => text += &format!("It cannot be approved: {error}\n"),
    }
    let rules: Vec<_> = rows
        .iter()
        .map(|row| json!({"kind": row.grant.kind, "value": row.grant.value, "for": row.holder, "source": row.source}))
        .collect();
    let report = json!({
        "project": repository.root, "state": state, "file": file.map(|it| it.path), "rules": rules, "deny": denied,
        "pending": pending.as_ref().ok().and_then(|it| Some(it.as_ref()?.profile.manifest.grants())),
        "error": pending.as_ref().err().map(ToString::to_string),
    });
    cli.report(report, text);
    Ok(pending.is_ok())
}

fn init(cli: &CliContext, workspace: &Workspace, write: bool) -> Result<bool> {
    let (draft, file) =
        (Draft::of(cli.host(), workspace), workspace.repository().checkout.join(profile::FILE));
    let (yaml, shown) = (draft.to_yaml(), cli.host().show(&file));
    let mut text = yaml.clone();
    if write {
        if file.symlink_metadata().is_ok() {
            bail!("{shown} exists; remove it first, or run this without --write");
        }
        let written = File::create_new(&file).and_then(|mut file| file.write_all(yaml.as_bytes()));
        written.with_context(|| format!("cannot write {shown}"))?;
        text += &format!(
            "\nWrote {shown}. It grants nothing until you type: {} project approve",
            cli.host().command_name()
        );
    }
    cli.report(
        json!({"profile": yaml, "rules": draft.rules, "written": write.then_some(file)}),
        text,
    );
    Ok(true)
}

fn approve(cli: &CliContext, workspace: &Workspace, yes: bool) -> Result<bool> {
    let (offer, root) = (cli.store.profile_offer(workspace)?, &workspace.repository().root);
    let summary = offer.summary();
    if !cli.confirm(yes, &summary, "Approve?")? {
        return Ok(false);
    }
    let rules = offer.profile.manifest.grants();
    cli.store.approve_profile(cli.session_id(), root, offer.profile)?;
    cli.review_jails();
    let text =
        format!("{}Approved, for {}.", if yes { &summary } else { "" }, cli.host().show(root));
    cli.report(json!({"project": root, "approved": true, "rules": rules}), text);
    Ok(true)
}
