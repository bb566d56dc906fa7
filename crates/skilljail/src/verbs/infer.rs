//! `infer`: a draft manifest from a skill's files or a plugin's code, and from what its jailed runs were refused.

use std::fs::File;
use std::io::Write;
use std::process::Output;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use skilljail_core::authorize::check_approvals_are_the_users;
use skilljail_core::classes::Class;
use skilljail_core::client::Plugin;
use skilljail_core::client::inventory::is_plugin_dir;
use skilljail_core::client::located_code::LocatedCode;
use skilljail_core::denial::Denial;
use skilljail_core::manifest::{Grant, SIDECAR};
use skilljail_core::net::NetRefusalKind;
use skilljail_core::skill::Skill;
use skilljail_core::text::printable_whole;
use skilljail_infer::Subject;
use skilljail_infer::drafter::Task;
use skilljail_runner::drafter::{self, Job};
use skilljail_store::audit::{Decision, Event};

use crate::arguments::InferArgs;
use crate::context::CliContext;
use crate::risk_flags;

const MAX_ERROR_BYTES: usize = 4096;

/// What `drafter` prints. A skill's files may have taken that program over, so this is untrusted.
#[derive(Deserialize)]
struct Draft {
    manifest: String,
    rules: Vec<Value>,
    flags: Vec<Value>,
    skipped: Vec<Value>,
}

pub fn infer(cli: &CliContext, arguments: &InferArgs) -> Result<bool> {
    let (host, (skill, subject)) = (cli.host(), subject_of(cli, &arguments.skill)?);
    let observed = if arguments.learn { logged_denials(cli, &skill)? } else { Vec::new() };
    let readable: Vec<_> = subject.readable().collect();
    let task = Task::Draft { subject, minimal: arguments.minimal, observed };
    let job = Job { skill: &skill, readable: &readable, input: &serde_json::to_vec(&task)? };
    let Draft { manifest, rules, flags, skipped } = run_drafter(cli, job)?;
    // An escape sequence could hide a rule from the person who reviews the draft.
    let manifest = Vec::from_iter(manifest.split('\n').map(printable_whole)).join("\n");
    // An installed plugin's directory is replaced at its next update, and a command has no directory.
    let is_plugins_source = skill.is_code() && skill.has_path_id();
    let is_own = is_plugins_source || (skill.plugin.is_none() && !skill.is_command());
    let file = if is_own { skill.root.join(SIDECAR) } else { skill.users_manifest(host) };
    let mut text = manifest.clone();
    if arguments.write {
        let shown = host.show(&file);
        ensure!(
            skill.manifest(host)?.is_none(),
            "{} already has a manifest; remove it first, or run this without --write",
            skill.name
        );
        skilljail_store::create_private_dir(file.parent().unwrap_or(&file))?;
        File::create_new(&file)
            .and_then(|mut file| file.write_all(manifest.as_bytes()))
            .with_context(|| format!("cannot write {shown}"))?;
        text = format!(
            "Wrote {shown}. Inferred reach is commented out there; uncomment what the skill should have, then approve it."
        );
    }
    let report = json!({
        "skill": skill.name, "manifest": manifest, "rules": rules, "flags": flags, "skipped": skipped,
        "written": arguments.write.then(|| file.to_string_lossy()),
    });
    cli.report(report, text);
    Ok(true)
}

/// The skill or the plugin's code that `text` means. A plugin's directory needs no `plugin.json`.
fn subject_of(cli: &CliContext, text: &str) -> Result<(Skill, Subject)> {
    let dir = cli.cwd.join(cli.host().expand(text));
    let in_dir = || Plugin::in_dir(&dir).filter(|_| is_plugin_dir(&dir)).map(|it| it.code());
    let skill = cli.skill(text).or_else(|error| in_dir().ok_or(error))?;
    let Some(plugin) = risk_flags::plugin_behind(cli, &skill) else {
        return Ok((skill.clone(), Subject::of_skill(&skill)));
    };
    // The client contacts a remote server by itself, so no manifest needs its host.
    let code = LocatedCode { servers: Vec::new(), ..LocatedCode::of(cli.host(), &plugin) };
    if let [file, ..] = &code.unreadable[..] {
        bail!("the plugin's {file} is not JSON inside its folder; correct that first");
    }
    Ok((skill, risk_flags::plugin_subject(&plugin, &code)))
}

/// The grants that would have prevented the skill's denials in the audit log.
fn logged_denials(cli: &CliContext, skill: &Skill) -> Result<Vec<(Grant, Option<Class>)>> {
    // A project that chooses the state directory also chooses what the audit log says.
    check_approvals_are_the_users(cli.host(), cli.workspace()?.project())?;
    let entries = cli.store.whole_log()?.entries.into_iter();
    let refusals =
        entries.filter(|entry| entry.skill == skill.name).filter_map(|entry| match entry.event {
            Event::Denial { grant, class, .. } => Some((grant?, class)),
            // A request that was refused for its method or path is left out. The log has no paths, and
            // a grant of the whole host would undo the narrower rule.
            Event::Request {
                host, port, decision: Decision::Deny, reason: Some(reason), ..
            } if NetRefusalKind::from_logged_reason(&reason)
                .is_some_and(|kind| kind.is_unlisted_destination()) =>
            {
                Some((Denial::of_host(&host.parse().ok()?, port, "").grant?, None))
            }
            _ => None,
        });
    Ok(refusals.collect())
}

fn run_drafter(cli: &CliContext, job: Job) -> Result<Draft> {
    let Output { status, stdout, stderr } =
        drafter::run(cli.store, &cli.store.config()?, job, &mut |_| true)?;
    if !status.success() {
        let said = String::from_utf8_lossy(&stderr);
        match said.trim() {
            "" => bail!("inference stopped ({status}); write the skill's {SIDECAR} by hand"),
            said => {
                bail!("{}", printable_whole(&said[..said.floor_char_boundary(MAX_ERROR_BYTES)]))
            }
        }
    }
    // The parser's error is dropped, since it can quote the output.
    serde_json::from_slice(&stdout)
        .ok()
        .context("the draft cannot be read; install SkillJail again")
}
