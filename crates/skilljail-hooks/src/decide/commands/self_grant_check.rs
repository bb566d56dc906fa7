//! Asks the user before an unjailed agent runs a command that changes what skills may do.
//!
//! This catches an agent that is trying to be helpful. It is not a security boundary, since an
//! unjailed shell can do all that the user can.

use crate::decision::{Decision, Reason};

/// The verbs and flags of `skilljail` that widen a jail, end one, or approve a skill.
const GRANTING: [&str; 9] =
    ["approve", "grant", "dev", "off", "release", "resume", "uninstall", "--undo", "--yes"];

pub fn question(command: &str) -> Option<Decision> {
    let question =
        "SkillJail: this command changes what skills may do. Allow it only if you asked for that.";
    grants(command).then(|| Decision::ask(Reason::SelfGrant, question))
}

fn grants(command: &str) -> bool {
    let unquoted = command.replace(['\'', '"', '\\'], "");
    let writes_state = unquoted.contains(".skilljail/") && unquoted.contains('>');
    let mut words = unquoted.split(|c: char| c.is_whitespace() || ";|&()`:".contains(c));
    // The second search goes on from the word at which the first stopped.
    writes_state
        || (words.any(|word| word.rsplit('/').next() == Some("skilljail"))
            && words.any(|word| GRANTING.contains(&word)))
}
