//! `compile`: what a backend would make of a skill's policy, with nothing run and nothing stored.

use std::fmt::Write;

use anyhow::{Result, bail};
use serde_json::json;
use skilljail_core::backend::Backend;
use skilljail_core::host_env::HostEnv;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{FsRule, Policy};
use skilljail_core::skill::Skill;
use skilljail_core::text::{listed, printable};
use skilljail_jail::plan::Plan;
use skilljail_jail::{BackendConfig, Source, Storage};
use skilljail_runner::backend::preferences;
use skilljail_store::approval::{indented, secrets_in_words};
use skilljail_store::effective::{Authorization, Purpose, SealReason};
use skilljail_store::messages;

use super::inspect::policy_of;
use crate::context::CliContext;

pub fn compile(cli: &CliContext, text: &str, name: Option<String>) -> Result<bool> {
    // AppArmor is not a backend. Its profile is an extra layer for the native one.
    let is_apparmor = name.as_deref() == Some("apparmor");
    let backend = name.map(|name| if is_apparmor { Ok(Backend::Native) } else { name.parse() });
    let backend = backend.transpose().map_err(anyhow::Error::msg)?;
    let (host, skill) = (cli.host(), cli.skill(text)?);
    let policy = authorized_or_offered(cli, &skill)?;
    let backend = preferences(&cli.store.config()?, Some(&skill), backend)[0];
    let storage = Storage { data: Some(cli.store.data_dir(&skill)), ..Storage::default() };
    let config = BackendConfig::full_featured(backend);
    let plan = config.plan(&policy, host, storage)?;
    let text = match backend {
        _ if is_apparmor => skilljail_jail::apparmor::profile_for(&plan, host),
        Backend::Seatbelt => skilljail_jail::seatbelt::profile_for(&plan)?,
        #[cfg(target_os = "linux")]
        Backend::Oci | Backend::Gvisor => {
            format!("{:#}", skilljail_jail::bundle_config(&plan, backend)?)
        }
        _ => describe(host, &policy, &config, &plan)?,
    };
    let rules = |rules: &[FsRule]| -> Vec<_> {
        let rule = |rule: &FsRule| json!({"path": rule.path.to_string(), "access": rule.access, "source": rule.source, "opens": rule.opens});
        rules.iter().map(rule).collect()
    };
    let report = json!({
        "skill": skill.name, "backend": backend, "enforcement": config.enforcement(), "profile": text,
        "plan": {
            "mounts": plan.mounts, "programs": plan.programs,
            "files": {"rules": rules(plan.files.rules()), "deny": rules(plan.files.denied())},
        },
        "net": policy.net.rules(), "env": policy.env, "secrets": policy.secrets,
    });
    cli.report(report, text);
    Ok(true)
}

/// The policy that `run` would get. For a skill that cannot run yet, the one that approving it would give.
fn authorized_or_offered(cli: &CliContext, skill: &Skill) -> Result<Policy> {
    match cli.store.authorize(skill, &cli.workspace()?, Purpose::Run)? {
        Authorization::Jailed { policy, .. } => Ok(Policy::clone(&policy)),
        Authorization::Sealed(SealReason::ApprovalsMoved { settings_file }) => {
            bail!(messages::approvals_moved(&settings_file))
        }
        Authorization::Sealed(SealReason::Banned(ban)) => bail!(messages::banned(skill, &ban)),
        Authorization::Sealed(_) | Authorization::Trusted { .. } => Ok(policy_of(cli, skill)?.1),
    }
}

fn describe(
    host: &HostEnv,
    policy: &Policy,
    config: &BackendConfig,
    plan: &Plan,
) -> Result<String> {
    let mut text = String::from(if config.has_namespaces() {
        "Mounts, on an empty read-only root with its own /proc and /dev:\n"
    } else {
        "Places that the broker keeps in view:\n"
    });
    for mount in &plan.mounts {
        let rights =
            ["r", if mount.writable { "w" } else { "-" }, if mount.executable { "x" } else { "-" }]
                .concat();
        let source = if mount.source == Source::Host { "" } else { " (private)" };
        writeln!(text, "  {rights} {}{source}", host.show(&mount.at))?;
    }
    writeln!(text, "Files that the broker opens, less the sensitive classes:")?;
    for rule in plan.files.rules() {
        let opens = if rule.opens.is_empty() {
            String::new()
        } else {
            format!(", opening {}", listed(&rule.opens, 12))
        };
        writeln!(
            text,
            "  {:<5} {} ({}{opens})",
            rule.access,
            printable(&rule.path),
            printable(&rule.source)
        )?;
    }
    let shown = |paths: &[_]| -> Vec<String> {
        paths.iter().map(|path: &CanonicalPath| host.show(path)).collect()
    };
    let sections = [
        ("Denied", plan.files.denied().iter().map(|rule| printable(&rule.path)).collect()),
        ("Programs that may start", shown(&plan.programs.runnable)),
        ("Programs that may not", shown(&plan.programs.barred)),
        ("Hosts that the proxy allows", policy.net.rules().iter().map(printable).collect()),
        ("Variables passed in", policy.env.iter().map(printable).collect()),
        ("Secrets that the proxy puts in", secrets_in_words(&policy.risk)),
    ];
    for (title, lines) in sections {
        write!(
            text,
            "{title}:{}\n{}",
            if lines.is_empty() { " none" } else { "" },
            indented("  ", &lines)
        )?;
    }
    Ok(text)
}
