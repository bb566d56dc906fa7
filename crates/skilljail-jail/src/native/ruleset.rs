//! Landlock: a jailed process has no right to any file but to start the allowed programs.
//!
//! Everything else is done for it by the broker. So a call that the filter fails to send there,
//! such as one that a newer kernel adds, is refused here.

use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus,
    Scope, path_beneath_rules,
};

use super::{During, JailError};
use crate::plan::Plan;

pub const APPLY: &str = "apply Landlock";

/// Rights that an older kernel lacks are left out; the namespaces and the broker cover each of them.
const NEWEST: ABI = ABI::V9;

pub fn apply(plan: &Plan) -> Result<(), JailError> {
    match restrict(plan).during(APPLY)? {
        RulesetStatus::NotEnforced => Err("this kernel does not have it").during(APPLY),
        _ => Ok(()),
    }
}

fn restrict(plan: &Plan) -> Result<RulesetStatus, RulesetError> {
    // `TIOCGPTPEER` opens a pseudo-terminal's other end without calling `open`.
    let terminals = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev;
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()?
        // The kernel reads a program in order to start it, and asks for both rights.
        .add_rules(path_beneath_rules(
            &plan.programs.runnable,
            AccessFs::Execute | AccessFs::ReadFile,
        ))?
        .add_rules(path_beneath_rules([Path::new("/dev/pts")], terminals))?
        .restrict_self()?;
    Ok(status.ruleset)
}
