//! `why`: puts one question to the same evaluator that the jail and the hooks use.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use skilljail_core::denial::Denial;
use skilljail_core::host_env::Env;
use skilljail_core::manifest::GrantKind;
use skilljail_core::net::{Host, RequestPath};
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::system::{DATA, TMP};
use skilljail_core::policy::{Access, Policy};
use skilljail_core::text::printable;
use skilljail_runner::SecretSource;
use skilljail_store::lock::ApprovalStatus;

use super::inspect::{permissions_of, policy_of};
use crate::context::CliContext;

/// The reason for a yes, or for a no.
type Verdict = Result<String, String>;

pub fn why(cli: &CliContext, text: &str, kind: GrantKind, value: &str) -> Result<bool> {
    let (host, skill) = (cli.host(), cli.skill(text)?);
    let ceiling = cli.ceiling_for(&skill)?;
    let (offer, policy) = policy_of(cli, &skill)?;
    let path = |written: &str| {
        let (first, rest) = written.split_once('/').unwrap_or((written, ""));
        let anchor: &Path = match first {
            "$WORKSPACE" => policy.files.project(),
            "$SKILL" => &skill.root,
            "$PLUGIN" => skill.plugin.as_ref().context("this skill is in no plugin")?,
            "$HOME" => &host.home,
            "$TMP" => return Ok(CanonicalPath::lexical(Path::new(TMP).join(rest))),
            "$DATA" => return Ok(CanonicalPath::lexical(Path::new(DATA).join(rest))),
            _ => return Ok(CanonicalPath::resolve(&cli.cwd.join(host.expand(written)))?),
        };
        anyhow::Ok(CanonicalPath::resolve(&anchor.join(rest.trim_start_matches('/')))?)
    };
    let listed = |yes: bool| {
        if yes {
            Ok(format!("it is in {}", kind.key()))
        } else {
            Err(format!("it is not in {}", kind.key()))
        }
    };
    let verdict: Verdict = match kind {
        _ if offer.lock.trusted => Ok("the skill is trusted, and has no jail".into()),
        GrantKind::Read | GrantKind::Write => {
            let access = if kind == GrantKind::Read { Access::Read } else { Access::Write };
            let (files, path) = (&policy.files, path(value)?);
            let verdict = files.decide_hard_link(&path).and_then(|()| files.decide(access, &path));
            verdict.map(|rule| printable(&rule.source)).map_err(|refusal| {
                let why = files.explain(&path, &refusal);
                ceiling.review(Denial::of_path(host, files.project(), access, &path, &why)).reason
            })
        }
        GrantKind::Net => check_destination(&policy, value)?,
        GrantKind::Secret => check_secret(cli, &policy, value)?,
        GrantKind::Env if policy.secrets.iter().any(|secret| secret.name == value) => {
            Err("it is in env.secret, so the jail sees only a placeholder".into())
        }
        GrantKind::Exec => {
            match if value.contains('/') { Some(value.into()) } else { policy.programs.find(value) }
            {
                None => Err("it is not installed".into()),
                Some(program) if policy.programs.may_run(&path(&program.to_string_lossy())?) => {
                    Ok(format!("{} may start", host.show(&program)))
                }
                Some(_) => listed(false),
            }
        }
        // No real value holds a NUL, so if one comes back, the variable was passed through.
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
            listed(permissions_of(cli, &offer)?.manifest().uses.contains(&value.into()))
        }
    };
    let (Ok(reason) | Err(reason)) = &verdict;
    let answer = if verdict.is_ok() { "may" } else { "may not" };
    let caveat = if matches!(offer.standing, ApprovalStatus::Approved(_)) {
        String::new()
    } else {
        format!("\nThat is once it is approved; it is now {}.", offer.standing.name())
    };
    let report = json!({"skill": skill.name, "state": offer.standing.name(), "allowed": verdict.is_ok(), "reason": reason});
    cli.report(
        report,
        format!("{} {answer} {} {} ({reason}).{caveat}", skill.name, verb(kind), printable(value)),
    );
    Ok(verdict.is_ok())
}

fn verb(kind: GrantKind) -> &'static str {
    match kind {
        GrantKind::Read => "read",
        GrantKind::Write => "write",
        GrantKind::Net => "connect to",
        GrantKind::Listen => "listen on port",
        GrantKind::Exec => "run",
        GrantKind::Env => "see the variable",
        GrantKind::Secret => "use the secret",
        GrantKind::Tool => "use the tool",
        GrantKind::Use => "use",
    }
}

fn destination(text: &str) -> Result<(Host, u16)> {
    let (host, port) = Host::parse_with_port(text)
        .map_err(|error| anyhow!("`{}` is not a host: {error}", printable(text)))?;
    Ok((host, port.unwrap_or(443)))
}

/// `HOST` asks about a connection, and `[METHOD ]HOST/PATH` about a request.
fn check_destination(policy: &Policy, value: &str) -> Result<Verdict> {
    let (method, place) =
        value.split_once(' ').map_or((None, value), |(method, place)| (Some(method), place));
    let (authority, path) = place.split_at(place.find('/').unwrap_or(place.len()));
    let (host, port) = destination(authority)?;
    let verdict = if method.is_none() && path.is_empty() {
        let narrowed = policy.net.narrows(&host, port);
        let extent = if narrowed { ", for some methods or paths only" } else { "" };
        policy.net.check_host(&host, port).map(|()| format!("it is in net.allow{extent}"))
    } else {
        let method = method.unwrap_or("GET").to_uppercase();
        let rule = policy.net.check_request(&host, port, &method, &RequestPath::new(path));
        rule.map(|rule| format!("net.allow: {rule}"))
    };
    Ok(verdict.map_err(|refusal| refusal.to_string()))
}

/// `NAME` or `NAME@HOST`. No command is run for the answer.
fn check_secret(cli: &CliContext, policy: &Policy, value: &str) -> Result<Verdict> {
    let (name, place) =
        value.split_once('@').map_or((value, None), |(name, place)| (name, Some(place)));
    let Some(secret) = policy.secrets.iter().find(|secret| secret.name == name) else {
        return Ok(Err("it is not in env.secret".into()));
    };
    let hosts: Vec<_> = secret.hosts.iter().map(ToString::to_string).collect();
    let hosts = hosts.join(", ");
    if let Some((host, port)) = place.map(destination).transpose()? {
        if !secret.is_for(&host, port) {
            return Ok(Err(format!("it is only for {hosts}")));
        }
        if let Err(refusal) = policy.net.check_host(&host, port) {
            return Ok(Err(refusal.to_string()));
        }
    }
    let source = SecretSource::find(cli.host(), &cli.store.config()?, policy, name)?;
    let source = source.map_or_else(
        || SecretSource::hint_for_missing(cli.host(), name),
        |source| source.describe(),
    );
    Ok(Ok(format!("it is in env.secret, for {hosts}; {source}")))
}
