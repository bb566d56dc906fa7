//! The tools that neither run a command nor open a file. The user is asked about an unknown one.

use std::path::Path;

use anyhow::Result;
use skilljail_core::denial::Denial;
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::net::{Host, RequestPath, WEBSOCKET};
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Policy;
use skilljail_core::skill::Skill;
use skilljail_core::text::printable;
use skilljail_store::audit;
use skilljail_store::effective::Confinement;
use skilljail_store::project::Holder;
use skilljail_store::session_state::{LoadedSkill, PendingChange, SessionState, Widening};

use super::context::HookContext;
use super::{loading, plugins, requests, worktrees};
use crate::adapter::DialogTopic;
use crate::decision::{Decision, Reason};
use crate::event::{Action, PromptKind, ScheduledPrompt, ToolCall};

pub fn decide(context: &HookContext, call: &ToolCall) -> Result<Decision> {
    if !context.session.is_in_play() {
        return Ok(Decision::allow(Reason::NoSkillInPlay));
    }
    let state = context.state()?;
    let Some(loaded) = context.governing(&state) else {
        return Ok(Decision::allow(Reason::NoSkillInPlay));
    };
    let skill = &loaded.skill;
    let policy = match context.session.confinement(&state, loaded)? {
        Confinement::Trusted => return Ok(Decision::allow(Reason::SkillIsTrusted)),
        Confinement::Sealed(seal) => {
            return context.deny_sealed(&state, skill, &seal, use_of(call));
        }
        jailed => context.session.resolve_policy(&state, skill, &jailed)?,
    };
    let allow = Decision::allow(Reason::WithinPolicy);
    match &call.action {
        Action::Fetch { url } => match check_url(&policy, url) {
            Some(denial) => refuse_fetch(context, loaded, denial),
            None => Ok(allow),
        },
        Action::Schedule(Some(prompt)) => schedule(context, &state, skill, prompt),
        Action::Schedule(None) => Ok(allow),
        Action::EnterWorktree { path: Some(path) } if may_enter(&policy, path) => Ok(allow),
        Action::EnterWorktree { path: None } if may_enter(&policy, policy.files.project()) => {
            worktrees::decide(context, skill, &policy)
        }
        // This session's subagents share its jail. Any other recipient is outside it.
        Action::Message { recipient } if state.agents().knows(recipient) => Ok(allow),
        _ if policy.allows_tool(&call.name) => Ok(allow),
        Action::Unknown if plugins::is_jailed_tool(context, &state, loaded, &call.name)? => {
            Ok(allow)
        }
        _ => ask(context, &state, loaded, call),
    }
}

fn use_of(call: &ToolCall) -> String {
    format!("use {}", printable(&call.name))
}

/// Where a fetch goes.
struct Destination {
    method: &'static str,
    host: Host,
    port: u16,
    path: RequestPath,
}

impl Destination {
    /// Parses the URL by the WHATWG standard, as the client will.
    fn of(text: &str) -> Option<Self> {
        let url = url::Url::parse(text).ok()?;
        let method = match url.scheme() {
            "http" | "https" => "GET",
            "ws" | "wss" => WEBSOCKET,
            _ => return None,
        };
        let (host, port) = (url.host_str()?.parse().ok()?, url.port_or_known_default()?);
        Some(Self { method, host, port, path: RequestPath::new(url.path()) })
    }
}

/// Logs a fetch that the client has made under a skill, since no proxy saw it. This follows the
/// call, because the user may still refuse one that the policy allows.
pub fn after_fetch(context: &HookContext, url: &str) -> Result<()> {
    let state = context.session.load_state()?;
    let (Some(loaded), Some(to)) = (context.governing(&state), Destination::of(url)) else {
        return Ok(());
    };
    let (method, host, decision) = (to.method.into(), to.host.to_string(), audit::Decision::Allow);
    let request = audit::Event::Request { method, host, port: to.port, decision, reason: None };
    Ok(context.session.audit().record(&loaded.skill.name, request)?)
}

/// The denial of a URL that `net.allow` does not cover.
fn check_url(policy: &Policy, text: &str) -> Option<Denial> {
    let Some(Destination { method, host, port, path }) = Destination::of(text) else {
        let action = format!("fetch {}", printable(text));
        return Some(Denial::new(action, "it is not a plain web address", None));
    };
    let verdict = policy.net.check_request(&host, port, method, &path);
    verdict.err().map(|refusal| refusal.denial(&host, port))
}

/// A scheduled prompt comes back as if the user had typed it. So it may not attach a file, run the
/// user's shell, or be a command of the client's, which could add a directory or unload a plugin.
fn schedule(
    context: &HookContext,
    state: &SessionState,
    skill: &Skill,
    prompt: &ScheduledPrompt,
) -> Result<Decision> {
    if let Some(path) = &prompt.attachment {
        let action = format!("schedule a prompt that attaches @{}", printable(path));
        return context.deny(skill, Denial::new(action, "write the path with no @", None));
    }
    match &prompt.kind {
        PromptKind::Text => {}
        PromptKind::NamedCommand(name) if loading::find(context, state, name).is_ok() => {}
        PromptKind::NamedCommand(command) | PromptKind::ShellCommand(command) => {
            let action = format!("schedule {}", printable(command));
            let reason = "only plain text or a skill can be scheduled";
            return context.deny(skill, Denial::new(action, reason, None));
        }
    }
    context.session.store.schedule(&state.client().project, &prompt.text, skill)?;
    Ok(Decision::allow(Reason::WithinPolicy))
}

/// The client loads the settings of a directory that it enters. That must be a writable part of
/// the workspace, and not an installed package, where settings files are not protected.
fn may_enter(policy: &Policy, directory: &Path) -> bool {
    let files = &policy.files;
    let is_fit =
        |path: CanonicalPath| files.would_grant_write(&path) && files.package_dir(&path).is_none();
    // The client may drop `x/..` before it follows a symlink `x`, or after.
    [directory, &CanonicalPath::lexical(directory)]
        .iter()
        .all(|path| CanonicalPath::resolve(path).is_ok_and(is_fit))
}

fn has_dialog(context: &HookContext) -> bool {
    context.origin.can_ask && context.adapter.shows_dialog(DialogTopic::OtherTool)
}

/// Asks at once for the host that a refusal would only have had the agent request.
fn refuse_fetch(context: &HookContext, loaded: &LoadedSkill, denial: Denial) -> Result<Decision> {
    if let Some(grant) = denial.requestable().filter(|_| has_dialog(context))
        && let Some(question) =
            requests::ask_directly(context, loaded, grant.clone(), "wants to fetch a page")?
    {
        return Ok(question);
    }
    context.deny(&loaded.skill, denial)
}

fn ask(
    context: &HookContext,
    state: &SessionState,
    loaded: &LoadedSkill,
    call: &ToolCall,
) -> Result<Decision> {
    let (skill, server) = (&loaded.skill, call.server_tools.as_ref());
    let grant = Grant { kind: GrantKind::Tool, value: server.unwrap_or(&call.name).clone() };
    if context.is_strict()? || !has_dialog(context) {
        return context
            .deny(skill, Denial::new(use_of(call), "it works outside the jail", Some(grant)));
    }
    let question = format!(
        "SkillJail: \"{}\" is jailed, and {} works outside the jail.",
        skill.name,
        printable(&call.name)
    );
    // An MCP server does one job, so a yes can last. The client's own tools do whatever their input
    // says, so each call is asked about.
    if server.is_none() || grant.kind.check(&grant.value).is_err() {
        return Ok(Decision::ask(
            Reason::UnjailedTool,
            question + " Let the skill use it this once?",
        ));
    }
    let holder = Holder::of_request(skill, &context.session.confinement(state, loaded)?, &grant);
    let question = format!(
        "{question} Let {} use all of that server's tools, for this session?",
        holder.describe(skill)
    );
    let change = PendingChange::widening(Widening::GrantForSession { holder, grant });
    context.record(|state| state.dialogs_mut().open(&context.origin.call_id, change))?;
    Ok(Decision::ask(Reason::UnjailedTool, question))
}
