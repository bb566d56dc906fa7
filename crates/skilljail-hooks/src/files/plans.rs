//! Plan mode's files, which stay usable under any skill.

use std::path::Path;

use anyhow::Result;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Access;
use skilljail_store::ledger::{Ledger, remember};

use crate::Call;

/// Plans of all sessions share one folder. This session's is one that it made.
pub fn is_own_plan(call: &Call, ledger: &Ledger, access: Access, path: &Path) -> Result<bool> {
    let in_plans = path.parent().is_some_and(|folder| {
        folder.ends_with("plans")
            && CanonicalPath::resolve(folder)
                .is_ok_and(|folder| *folder == call.machine().claude.join("plans"))
    });
    let is_instructions =
        path.file_stem().is_some_and(|name| name.to_string_lossy().contains(char::is_uppercase));
    if !in_plans || is_instructions || path.extension().is_none_or(|extension| extension != "md") {
        return Ok(false);
    }
    let is_new = access == Access::Write && path.symlink_metadata().is_err();
    if is_new {
        call.update(|ledger| {
            remember(&mut ledger.plans, path.into());
            Ok(())
        })?;
    }
    Ok(is_new || ledger.plans.iter().any(|plan| plan == path))
}
