//! While a session is paused or aborted, its skills stay in play and the agent gets no tool at all.

use anyhow::Result;
use skilljail_core::denial::Denial;
use skilljail_core::text::printable;
use skilljail_store::ledger::Client;
use skilljail_store::state::State;

use crate::{Call, Reply};

/// `None` when the call is to be judged as usual.
pub fn refusal(call: &Call) -> Result<Option<Reply>> {
    if !matches!(call.event(), "PreToolUse" | "PreSkillShellCommand")
        || !call.session.stands_still()
    {
        return Ok(None);
    }
    call.update(|ledger| {
        // Two clients can share a conversation, and this one has outlived the other.
        let pid = call.machine().var("CLAUDE_PID").and_then(|pid| pid.parse().ok());
        let caller = Client { pid, ..ledger.client.clone() };
        if matches!(ledger.state, State::Disconnected | State::Completed)
            && (pid.is_none() || caller.is_running())
        {
            ledger.client = caller;
            call.session.reconnect(ledger)?;
        }
        let Some(why) = ledger.state.standstill() else { return Ok(None) };
        let tool = if call.tool().is_empty() { "inline shell" } else { call.tool() };
        let reason = format!("the session is {}", ledger.state);
        let denial = Denial::new(format!("use {}", printable(tool)), reason, None);
        let skill = ledger.governing(call.agent()).map_or("", |entry| &entry.skill.name);
        call.session.audit().record(skill, (&denial).into())?;
        Ok(Some(Reply::deny(format!("skilljail: not run, because {why}."))))
    })
}
