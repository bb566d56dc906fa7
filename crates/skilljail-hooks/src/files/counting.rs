//! Holds the client's file tools to a skill's limits. Nothing is counted unless a limit is set.

use anyhow::Result;
use skilljail_core::manifest::{Limit, Limits};
use skilljail_core::policy::Access;
use skilljail_core::skill::Skill;
use skilljail_store::allowance::Usage;

use crate::{Call, Reply};

/// Where the writing tools carry their text.
const TEXT_FIELDS: [&str; 3] = ["content", "new_string", "new_source"];

/// Passes `reply` on, unless the call that it lets through would go over a limit.
pub fn charge(
    call: &Call,
    skill: &Skill,
    limits: Limits,
    access: Access,
    reply: Reply,
) -> Result<Reply> {
    if reply.is_denial() {
        return Ok(reply);
    }
    let allowance = call.session.store.allowance(limits)?;
    let (count, bytes) = if access == Access::Read {
        (Limit::Reads, 0)
    } else {
        (Limit::Writes, bytes_written(call))
    };
    let over = if bytes > allowance.of(Limit::FileSize) {
        Some(Limit::FileSize)
    } else if allowance.is_set(count) || (bytes > 0 && allowance.is_set(Limit::Written)) {
        call.update(|ledger| {
            let usage = ledger.usage(skill);
            let mut after = Usage { written: usage.written + bytes, ..*usage };
            let calls = if access == Access::Read { &mut after.reads } else { &mut after.writes };
            *calls += 1;
            Ok(if *calls > allowance.of(count) {
                Some(count)
            } else if bytes > 0 && after.written > allowance.of(Limit::Written) {
                Some(Limit::Written)
            } else {
                *usage = after;
                None
            })
        })?
    } else {
        None
    };
    over.map_or(Ok(reply), |limit| call.deny(skill, allowance.denial(limit)))
}

fn bytes_written(call: &Call) -> u64 {
    let input = &call.input.tool_input;
    let edits = input["edits"].as_array().into_iter().flatten().chain([input]);
    let texts = edits.flat_map(|edit| TEXT_FIELDS.iter().filter_map(|field| edit[field].as_str()));
    texts.map(|text| text.len() as u64).sum()
}
