//! `compile`: what a backend would make of a skill's policy, with nothing run and nothing stored.

use std::fmt::Write;

use anyhow::Result;
use serde_json::json;
use skilljail_core::backend::Backend;
use skilljail_core::machine::Machine;
use skilljail_core::policy::Policy;
use skilljail_core::text::{listed, printable};
use skilljail_jail::{Plan, Source, Storage, Walls};
use skilljail_store::approval::{indented, secrets_in_words};

use super::inspect::policy_of;
use crate::context::CliContext;
use skilljail_runner::backend::wanted;

pub fn compile(cli: &CliContext, text: &str, name: Option<String>) -> Result<bool> {
    // AppArmor is no backend by itself, but a second wall for the native one.
    let is_apparmor = name.as_deref() == Some("apparmor");
    let backend = name.map(|name| if is_apparmor { Ok(Backend::Native) } else { name.parse() });
    let backend = backend.transpose().map_err(anyhow::Error::msg)?;
    let (machine, skill) = (cli.machine(), cli.skill(text)?);
    let (_, policy) = policy_of(cli, &skill)?;
    let backend = wanted(&cli.store.config()?, Some(&skill), backend)[0];
    let storage = Storage { data: Some(cli.store.data_folder(&skill)), ..Storage::default() };
    let plan = Plan::new(&policy, machine, storage, Walls::ideal(backend))?;
    let text = match backend {
        _ if is_apparmor => skilljail_jail::apparmor::compile(&plan, machine),
        Backend::Seatbelt => skilljail_jail::seatbelt::compile(&plan)?,
        #[cfg(target_os = "linux")]
        Backend::Oci | Backend::Gvisor => format!("{:#}", skilljail_jail::oci_config(&plan)?),
        _ => describe(machine, &policy, &plan)?,
    };
    let rules = |rules: &[skilljail_core::policy::Rule]| -> Vec<_> {
        let rule = |rule: &skilljail_core::policy::Rule| json!({"path": rule.path.to_string(), "access": rule.access, "source": rule.source, "opens": rule.opens});
        rules.iter().map(rule).collect()
    };
    let report = json!({
        "skill": skill.name, "backend": backend, "enforcement": plan.walls.enforcement(), "profile": text,
        "plan": {
            "mounts": plan.mounts, "programs": plan.programs,
            "files": {"rules": rules(plan.files.rules()), "deny": rules(plan.files.denied())},
        },
        "net": policy.net.rules(), "env": policy.env, "secrets": policy.secrets,
    });
    cli.report(report, text);
    Ok(true)
}

fn describe(machine: &Machine, policy: &Policy, plan: &Plan) -> Result<String> {
    let mut text = String::from(if plan.walls.has_namespaces() {
        "Mounts, on an empty read-only root with its own /proc and /dev:\n"
    } else {
        "Places that the broker keeps in view:\n"
    });
    for mount in &plan.mounts {
        let rights =
            ["r", if mount.writable { "w" } else { "-" }, if mount.executable { "x" } else { "-" }]
                .concat();
        let source = if mount.source == Source::Host { "" } else { " (private)" };
        writeln!(text, "  {rights} {}{source}", machine.show(&mount.at))?;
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
        paths.iter().map(|path: &skilljail_core::path::CanonicalPath| machine.show(path)).collect()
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
