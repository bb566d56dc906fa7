//! Commands by which an unjailed agent would change what skills may do.

use crate::Reply;

/// Verbs and flags of SkillJail's that widen a jail, end one, or accept a skill.
const WIDENING: [&str; 7] = ["approve", "grant", "dev", "release", "resume", "uninstall", "--yes"];

/// A courtesy, and no boundary: an unjailed shell can do all that the user can.
fn is_widening(command: &str) -> bool {
    let plain = command.replace(['\'', '"', '\\'], "");
    let mut words = plain.split(|c: char| c.is_whitespace() || ";|&()`:".contains(c));
    let names_state = plain.contains(".skilljail/") && plain.contains('>');
    names_state
        || (words.any(|word| word.rsplit('/').next() == Some("skilljail"))
            && words.any(|word| WIDENING.contains(&word)))
}

pub fn question(command: &str) -> Option<Reply> {
    is_widening(command).then(|| Reply::ask("SkillJail: this command changes what skills may do. Allow it only if you asked for that."))
}
