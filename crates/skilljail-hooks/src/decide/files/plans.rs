//! The files in which the model writes its plans, which stay usable under any skill.

use std::path::Path;

use anyhow::Result;
use skilljail_core::policy::Access;
use skilljail_store::session_state::SessionState;

use crate::decide::context::HookContext;

/// All sessions keep their plans in one directory, and a session owns only those that it created.
/// A write that creates a plan is recorded here.
pub fn is_own_plan(
    context: &HookContext,
    state: &SessionState,
    access: Access,
    path: &Path,
) -> Result<bool> {
    if !context.adapter.is_plan_file(path) {
        return Ok(false);
    }
    let is_new = access == Access::Write && path.symlink_metadata().is_err();
    if is_new {
        context.record(|state| state.record_plan(path))?;
    }
    Ok(is_new || state.owns_plan(path))
}
