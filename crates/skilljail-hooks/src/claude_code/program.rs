//! One run of a hook program: a payload on standard input, and a reply on standard output.
//!
//! Exit status 2 blocks the call and shows standard error. No other status blocks in every supported
//! version of Claude Code, since `"onFailure": "block"` in hooks/hooks.json is newer than some.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use skilljail_core::diagnostics::{self, Role, UnknownLevel};
use skilljail_core::host_env::HostEnv;
use skilljail_store::Store;
use skilljail_store::audit::Redactor;

use super::client::ClaudeCode;
use super::payload::{self, BatchPayload, HookEvent, Payload};
use super::{events, reply, tools};
use crate::decide::{CannotJail, HookContext, decide};
use crate::decision::{Decision, Verdict};

/// Shorter than the timeout in hooks.json, because Claude Code's own message gives no advice.
const TIMEOUT: Duration = Duration::from_secs(25);
/// The same for `/skilljail VERB`: an undo of many files takes minutes, and must report its result.
const USER_COMMAND_TIMEOUT: Duration = Duration::from_secs(3595);
const EXIT_BLOCK: u8 = 2;

/// The `main` of every hook. The payload's event decides what is done, and the hook's name plays no part.
pub fn main() -> ExitCode {
    run(decide)
}

/// An error blocks the call, unless no skill is in play and none is about to be.
pub fn run(decide: impl FnOnce(&HookContext) -> Result<Decision>) -> ExitCode {
    let host = HostEnv::current();
    let log_problem = host.as_ref().ok().and_then(|host| start_debug_log(host).err());
    let (payload, batch) = match payload::read(std::io::stdin().lock()) {
        Ok(read) => read,
        Err(error) => {
            log::debug!("unreadable payload: blocked");
            return block(&error);
        }
    };
    let watched = host.as_ref().ok().filter(|_| payload.event() == HookEvent::SessionStart);
    let watched = watched.map(events::plugin_files).unwrap_or_default();
    // Until the session has been looked up, a skill must be assumed to be in play.
    let mut in_play = true;
    let outcome = host.map_err(Into::into).and_then(|host| {
        in_play = Store { machine: &host }.session(&payload.session_id)?.is_in_play();
        if in_play || !is_routine(&payload) {
            let is_user_command = payload.event() == HookEvent::UserPromptExpansion
                && events::is_skilljails_command(&host, &payload);
            let timeout = if is_user_command { USER_COMMAND_TIMEOUT } else { TIMEOUT };
            start_watchdog(timeout, payload.event());
        }
        answer(&host, &payload, &batch, decide)
    });
    // An error's text can quote a command or a file, so it is shown and not logged.
    let mut decision = match outcome {
        Ok(decision) => decision,
        Err(error) if payload.must_block(in_play) || error.is::<CannotJail>() => {
            log::debug!("{:?} failed: blocked", payload.event());
            return block(&error);
        }
        Err(error) => {
            log::debug!("{:?} failed: the user is told, and nothing is blocked", payload.event());
            Decision::default().tell_user([format!("SkillJail: {error:#}")])
        }
    };
    if payload.event() == HookEvent::SessionStart {
        decision = decision.tell_user(log_problem.map(|problem| format!("SkillJail: {problem}")));
    }
    // Claude Code lets a call run if the reply is cut short, so a failed write must block.
    let mut stdout = std::io::stdout();
    let reply = reply::render(&payload, &decision, &watched);
    match stdout.write_all(reply.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => block(&error.into()),
    }
}

fn start_debug_log(host: &HostEnv) -> Result<(), UnknownLevel> {
    diagnostics::init(host, Role::Hook, |env, text| Redactor::of(env).redact(text))
}

fn answer(
    host: &HostEnv,
    payload: &Payload,
    batch: &BatchPayload,
    decide: impl FnOnce(&HookContext) -> Result<Decision>,
) -> Result<Decision> {
    let session = Store::open(host)?.session(&payload.session_id)?;
    let adapter = ClaudeCode { host, session: session.clone(), payload };
    let (event, origin) = (events::event(host, payload, batch), events::origin(host, payload));
    let decision = decide(&HookContext::new(session.clone(), &adapter, &event, &origin))?;
    if let Verdict::Ask(question) = &decision.verdict {
        // A full disk must not stand in the way of a release.
        let kept = session.keep_question(question);
        let _ = kept.inspect_err(|error| log::error!("cannot keep a question: {error}"));
    }
    Ok(decision)
}

/// These events come with every tool call. With no skill in play they have next to nothing to do,
/// and are spared the watchdog's thread.
fn is_routine(payload: &Payload) -> bool {
    matches!(payload.event(), HookEvent::PreToolUse | HookEvent::PostToolBatch)
        && !tools::may_load_skill(&payload.tool_name)
}

fn start_watchdog(timeout: Duration, event: HookEvent) {
    // To block the end of a turn is to make the model go on working.
    let ends_turn = matches!(event, HookEvent::Stop | HookEvent::SubagentStop);
    let status = if ends_turn { 1 } else { EXIT_BLOCK.into() };
    std::thread::spawn(move || {
        std::thread::sleep(timeout);
        log::debug!("timed out");
        eprintln!(
            "skilljail: a hook took too long. If that happens again, restart Claude Code with --continue and run `skilljail doctor`."
        );
        std::process::exit(status)
    });
}

fn block(error: &anyhow::Error) -> ExitCode {
    eprintln!("skilljail: {error:#}");
    EXIT_BLOCK.into()
}
