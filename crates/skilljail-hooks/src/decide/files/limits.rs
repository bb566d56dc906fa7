//! Applies a skill's resource limits to the client's file tools.

use anyhow::Result;
use skilljail_core::denial::Denial;
use skilljail_core::manifest::{Limit, Limits};
use skilljail_core::skill::Skill;

use crate::decide::context::HookContext;
use crate::event::FileOperation;

/// Counts one call against the skill's limits. If it would exceed one, it is not counted, and the
/// denial is returned. With no limit set, nothing is counted.
pub fn charge(
    context: &HookContext,
    skill: &Skill,
    limits: Limits,
    operation: &FileOperation,
) -> Result<Option<Denial>> {
    let limits = context.session.store.effective_limits(limits)?;
    let (call_limit, bytes) = match operation {
        FileOperation::Write { bytes, .. } => (Limit::Writes, *bytes),
        _ => (Limit::Reads, 0),
    };
    if bytes > limits.of(Limit::FileSize) {
        return Ok(Some(limits.denial(Limit::FileSize)));
    }
    if !(limits.is_set(call_limit) || (bytes > 0 && limits.is_set(Limit::Written))) {
        return Ok(None);
    }
    context.update(|state| {
        let mut usage = state.usage(skill);
        usage.written += bytes;
        let calls = if call_limit == Limit::Reads { &mut usage.reads } else { &mut usage.writes };
        *calls += 1;
        if *calls > limits.of(call_limit) {
            return Ok(Some(limits.denial(call_limit)));
        }
        if bytes > 0 && usage.written > limits.of(Limit::Written) {
            return Ok(Some(limits.denial(Limit::Written)));
        }
        *state.usage_mut(skill) = usage;
        Ok(None)
    })
}
