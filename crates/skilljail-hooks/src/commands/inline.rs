//! A skill's inline `!` shell, which runs as the skill loads and with no tool call.

use anyhow::Result;
use skilljail_store::force::Force;
use skilljail_store::ledger::Effect;

use super::tickets::check_hand_over;
use crate::{Call, Reply};

/// It cannot be rewritten, so it has no ticket. It is jailed because the turn is open.
pub fn inline(call: &Call) -> Result<Reply> {
    call.update(|ledger| {
        // It runs only once the Skill call is through, so a dialog about that call got a yes.
        let skill_call = call.input.tool_use_id.split(':').next().unwrap_or_default();
        if let Some(effect) = ledger.take_pending(skill_call) {
            ledger.pending.push((
                skill_call.into(),
                Effect { enter: effect.enter.clone(), ..Default::default() },
            ));
            call.session.apply(ledger, effect)?;
        }
        let Ok(skill) = call.session.catalog(ledger).named(&call.input.command_name) else {
            let is_clients = matches!(&*call.input.command_source, "bundled" | "builtin");
            return Ok(if is_clients {
                Reply::default()
            } else {
                Reply::deny("SkillJail cannot find this skill's files")
            });
        };
        let Some(entry) = ledger.entry(&skill).cloned() else {
            return Ok(Reply::deny("SkillJail did not see this skill load"));
        };
        if call.session.force(ledger, &entry)? == Force::Sealed {
            return call.deny_sealed(ledger, &skill, "run inline shell".into());
        }
        ledger.turn_open = true;
        ledger.note_activity();
        ledger.inline.push((call.field("command").unwrap_or_default().into(), entry));
        Ok(check_hand_over(call, ledger).unwrap_or_default())
    })
}
