//! `why`: puts one question to the same evaluator that the jail and the hooks use.

use anyhow::{Result, anyhow};
use serde_json::json;
use skilljail_core::machine::Env;
use skilljail_core::manifest::GrantKind;
use skilljail_core::net::Host;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Access;
use skilljail_core::text::printable;
use skilljail_store::lock::Standing;

use super::inspect::policy_of;
use crate::setting::Setting;

pub fn why(setting: &Setting, text: &str, kind: GrantKind, value: &str) -> Result<bool> {
    let (machine, skill) = (setting.machine(), setting.skill(text)?);
    let (offer, policy) = policy_of(setting, &skill)?;
    let path = |written: &str| {
        let expanded = written
            .replacen("$WORKSPACE", &policy.files.project().to_string_lossy(), 1)
            .replacen("$SKILL", &skill.root.to_string_lossy(), 1);
        CanonicalPath::resolve(&setting.cwd.join(machine.expand(&expanded)))
    };
    let listed = |yes: bool| {
        if yes {
            Ok(format!("it is in {}", kind.key()))
        } else {
            Err(format!("it is not in {}", kind.key()))
        }
    };
    let verdict: Result<String, String> = match kind {
        _ if offer.lock.trusted => Ok("the skill is trusted, and has no jail".into()),
        GrantKind::Read | GrantKind::Write => {
            let access = if kind == GrantKind::Read { Access::Read } else { Access::Write };
            policy
                .files
                .decide(access, &path(value)?)
                .map(|rule| printable(&rule.source))
                .map_err(|refusal| refusal.to_string())
        }
        GrantKind::Net => {
            let (host, port) = Host::parse_with_port(value)
                .map_err(|error| anyhow!("`{}` is not a host: {error}", printable(value)))?;
            policy
                .net
                .check_host(&host, port.unwrap_or(443))
                .map_err(|refusal| refusal.to_string())
                .and_then(|()| listed(true))
        }
        GrantKind::Exec => {
            match if value.contains('/') { Some(value.into()) } else { policy.programs.find(value) }
            {
                None => Err("it is not installed".into()),
                Some(program) if policy.programs.may_run(&path(&program.to_string_lossy())?) => {
                    Ok(format!("{} may start", machine.show(&program)))
                }
                Some(_) => listed(false),
            }
        }
        GrantKind::Env => listed(
            policy
                .environment(&skill, &Env::from([(value.into(), "\0".into())]))
                .get(value)
                .is_some_and(|kept| kept == "\0"),
        ),
        GrantKind::Listen => listed(
            value.parse().is_ok_and(|port| policy.listen.iter().any(|ports| ports.contains(&port))),
        ),
        GrantKind::Tool => listed(policy.allows_tool(value)),
        GrantKind::Use => {
            listed(offer.lock.manifest_in(policy.files.project()).uses.contains(&value.into()))
        }
    };
    let (Ok(reason) | Err(reason)) = &verdict;
    let answer = if verdict.is_ok() { "may" } else { "may not" };
    let caveat = if matches!(offer.standing, Standing::Approved(_)) {
        String::new()
    } else {
        format!("\nThat is once it is approved; it is now {}.", offer.standing.name())
    };
    let report = json!({"skill": skill.name, "state": offer.standing.name(), "allowed": verdict.is_ok(), "reason": reason});
    setting.report(
        report,
        format!("{} {answer} {kind} {} ({reason}).{caveat}", skill.name, printable(value)),
    );
    Ok(verdict.is_ok())
}
