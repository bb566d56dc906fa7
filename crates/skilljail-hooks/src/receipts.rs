//! After a tool call: a dialog that got a yes takes effect, and a command must have left a receipt.

use anyhow::Result;
use skilljail_core::text::printable;
use skilljail_store::audit::Event;
use skilljail_store::guard::guarded;
use skilljail_store::ledger::{Errand, Ticket};

use crate::{Call, Reply, entering};

pub fn after_tool(call: &Call) -> Result<Reply> {
    let id = &call.input.tool_use_id;
    let ledger = call.session.read()?;
    if ledger.tickets.iter().any(|ticket| ticket.call == *id) {
        return check_receipt(call);
    }
    if call.event() != "PostToolUse" || !ledger.pending.iter().any(|(pending, _)| pending == id) {
        return Ok(Reply::default());
    }
    call.update(|ledger| {
        ledger
            .take_pending(id)
            .map_or(Ok(Reply::default()), |effect| entering::enter(call, ledger, effect))
    })
}

fn check_receipt(call: &Call) -> Result<Reply> {
    // These return as soon as they have started, perhaps before the runner has.
    let in_background = call.event() == "PostToolUse"
        && (call.tool() == "Monitor" || call.input.tool_input["run_in_background"] == true);
    let runner_refused = call
        .input
        .error
        .as_str()
        .is_some_and(|error| error.starts_with("Exit code 125\nskilljail: "));
    call.update(|ledger| {
        let is_settled = |ticket: &mut Ticket| ticket.call == call.input.tool_use_id && (ticket.taken || !in_background);
        let ticket = ledger.tickets.extract_if(.., is_settled).last();
        ledger.tickets.iter_mut().filter(|ticket| ticket.call == call.input.tool_use_id).for_each(|ticket| ticket.in_background = true);
        let Some(Ticket { errand: Errand::Run { command, under }, taken: false, token, unticketed_before, .. }) = ticket else {
            return Ok(Reply::default());
        };
        // With its guard still on, a command that missed the jail did not run. It has said why.
        let still_guarded = token.is_some_and(|token| call.field("command") == Some(&guarded(&command, &token)));
        if still_guarded || runner_refused || ledger.unticketed > unticketed_before {
            return Ok(Reply::default());
        }
        call.session.audit().record(&under.skill.name, Event::Unjailed { command: printable(&command) })?;
        Ok(Reply::halt("SkillJail stopped this turn: a command left no sign that it ran in the jail. Another hook may have rewritten it; /skilljail doctor lists them.".into()))
    })
}
