//! Changes to the client's configuration in the middle of a session.

use std::path::Path;

use anyhow::Result;
use skilljail_core::input::read_optional;

use super::context::HookContext;
use super::{notices, plugins};
use crate::decision::{Decision, Reason};
use crate::event::ConfigChange;

/// A directory that the user adds becomes part of the workspace.
pub fn directory_added(context: &HookContext, directory: Option<&Path>) -> Result<Decision> {
    if let Some(directory) = directory {
        context.record(|state| state.client_mut().add_directory(directory.into()))?;
    }
    Ok(Decision::default())
}

/// A project's file may never turn SkillJail off. The user's own may, if no skill is in play.
pub fn changed(context: &HookContext, change: &ConfigChange) -> Result<Decision> {
    let Some(file) = &change.file else { return Ok(Decision::default()) };
    if was_quarantined(context, file)? {
        let refusal = Decision::deny(Reason::UnsafeConfig, "SkillJail moved this file away.");
        return notices::with_alerts(context, refusal);
    }
    Ok(match context.adapter.disabling_key(file) {
        Some(key) if !change.is_users || context.session.is_in_play() => {
            let problem = format!(
                "SkillJail ignored `{key}` in {}, which would let skills out of their jails. It takes effect in the next session unless you remove it.",
                context.host().show(file)
            );
            Decision::deny(Reason::UnsafeConfig, &problem).tell_user([problem])
        }
        _ => {
            plugins::after_change(context)?;
            Decision::default()
        }
    })
}

/// A jail with no broker cannot be kept from creating a protected file. A sweep moves such files
/// away, and is run here because the command that made this one may still be going.
fn was_quarantined(context: &HookContext, file: &Path) -> Result<bool> {
    let session = &context.session;
    if !session.may_sweep() {
        return Ok(false);
    }
    let before = read_optional(file);
    session.sweep()?;
    // If the file was gone already, an earlier sweep may have moved it, and left an alert.
    Ok(read_optional(file) != before || (before.is_none() && session.client_state()?.has_alerts()))
}
