//! The shell text by which a command gets from the client into a jail.
//!
//! The env file hands the client's shell to the runner. The guard round a command carries its
//! ticket, keeps the user's deny and ask rules matching, and runs nothing if the hand-over failed.

use skilljail_core::policy::system::PROVIDED;
use skilljail_core::text::quoted;

use crate::session::{JAILING, Session};

const TICKET_MARK: &str = "# skilljail ";

pub fn guarded(command: &str, token: &str) -> String {
    format!(
        "if test -e {PROVIDED}; then {TICKET_MARK}{token}\n{command}\n\nelse echo \"skilljail: not run, because this shell is not in the jail. Restart Claude Code.\"; false; fi"
    )
}

/// A request grants nothing wherever it runs, so it needs a ticket and no guard.
pub fn marked(request: &str, token: &str) -> String {
    format!("{request} {TICKET_MARK}{token}")
}

pub fn token_of(command: &str) -> Option<&str> {
    Some(command.lines().next()?.rsplit_once(TICKET_MARK)?.1.trim_end())
}

/// Whether `command` holds a word that could end the guard's `if` early.
pub fn may_close_guard(command: &str) -> bool {
    let joined = command.replace("\\\n", "");
    joined
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| matches!(word, "fi" | "else" | "elif"))
}

impl Session<'_> {
    /// The lines for `$CLAUDE_ENV_FILE`. With no skill in play they cost one test of a file.
    pub fn hand_over(&self) -> String {
        let machine = self.store.machine;
        let [state, runner] = [machine.state.to_path_buf(), machine.install.join("skilljail")]
            .map(|path| quoted(&path.to_string_lossy()));
        // The client caches this text, perhaps past the session that it was written for.
        let id = format!("\"${{CLAUDE_CODE_SESSION_ID:-{}}}\"", self.id);
        // Every word is quoted or a builtin, so that no alias or function of the user's can stand in for it.
        format!(
            r#"if [[ -e {state}/sessions/{id}/{JAILING} ]]; then
  \builtin export SKILLJAIL_HOME={state}
  \builtin unset -f {runner} 2>/dev/null
  \builtin exec {runner} exec --session {id} -- "$0" -c "${{ZSH_EXECUTION_STRING:-$BASH_EXECUTION_STRING}}"
  \builtin exit 125
fi
"#
        )
    }
}
