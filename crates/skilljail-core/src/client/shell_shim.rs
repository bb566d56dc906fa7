//! The shell code by which a command gets from the client's Bash tool into a jail.
//!
//! The client sources an env file before each command. [`env_file_snippet`] goes in that file, and
//! `exec`s the runner in place of the client's shell. A command can also be wrapped in a guard,
//! which carries the token of its ticket, and runs nothing if the shell was not replaced. The
//! command's own text stays visible in the guard, so the user's deny and ask rules still match it.

use std::path::Path;

use super::vars::SESSION_ID;
use crate::host_env::HostEnv;
use crate::system::PROVIDED;
use crate::text::shell_quote;

/// Starts the shell comment that holds a token.
const TOKEN_PREFIX: &str = "# skilljail ";

const INERT_PREFIX: &str = ": ";

/// Where the client keeps a script that must not be on its shell's command line.
const SCRIPT_VARIABLE: &str = "__CLAUDE_CC_COMMAND_TEXT";

/// Wraps `command` so that it runs only where [`PROVIDED`] exists, which is only inside a jail.
pub fn guarded(command: &str, token: &str) -> String {
    format!(
        "if test -e {PROVIDED}; then {TOKEN_PREFIX}{token}\n{command}\n\nelse echo \"skilljail: not run, because this shell is not in the jail. Restart Claude Code.\"; false; fi"
    )
}

/// Adds a token to a `skilljail request`. That needs no guard, since outside the runner it grants nothing.
pub fn marked(request: &str, token: &str) -> String {
    format!("{request} {TOKEN_PREFIX}{token}")
}

/// Inside the client's sandbox the runner cannot change a session. This stands in for a request
/// there: it does nothing, and its success tells a hook that the user said yes.
pub fn inert(request: &str) -> String {
    format!("{INERT_PREFIX}{request}")
}

pub fn is_inert(command: &str) -> bool {
    command.starts_with(&format!("{INERT_PREFIX}skilljail request "))
}

/// The token that [`guarded`] or [`marked`] put on the first line.
pub fn token_of(command: &str) -> Option<&str> {
    Some(command.lines().next()?.rsplit_once(TOKEN_PREFIX)?.1.trim_end())
}

/// Whether `command` holds a word that could end the guard's `if` early.
pub fn may_close_guard(command: &str) -> bool {
    let joined = command.replace("\\\n", "");
    joined
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| matches!(word, "fi" | "else" | "elif"))
}

/// A shell word for the ID of the session that is running. The client caches an env file's text, and
/// may use it in a later session than the one that it was `written_for`.
fn current_session_id(written_for: &str) -> String {
    format!("\"${{{SESSION_ID}:-{written_for}}}\"")
}

/// Bash and zsh code that hands the command to the runner while the file
/// `STATE/sessions_dir/SESSION/flag` exists. Otherwise it costs one test of that file.
pub fn env_file_snippet(
    host: &HostEnv,
    session_id: &str,
    sessions_dir: &str,
    flag: &str,
) -> String {
    let [state, runner] = [host.state.to_path_buf(), host.install.join("skilljail")]
        .map(|path| shell_quote(&path.to_string_lossy()));
    let id = current_session_id(session_id);
    // Every word is quoted or a builtin, so that no alias or function of the user's can replace it.
    format!(
        r#"if [[ -e {state}/{sessions_dir}/{id}/{flag} ]]; then
  \builtin export SKILLJAIL_HOME={state}
  \builtin unset -f {runner} 2>/dev/null
  \builtin exec {runner} exec --session {id} -- "$0" -c "${{ZSH_EXECUTION_STRING:-$BASH_EXECUTION_STRING}}"
  \builtin exit 125
fi
"#
    )
}

/// Bash and zsh code that refuses the command if the file `witness` exists, which means that a skill
/// is loaded, and the file `state` does not. Each is given as `[DIR, NAME]`, for `DIR/SESSION/NAME`.
pub fn lost_state_snippet(session_id: &str, witness: [&Path; 2], state: [&Path; 2]) -> String {
    let [witness, state] = [witness, state].map(|parts| {
        let [dir, name] = parts.map(|part| shell_quote(&part.to_string_lossy()));
        format!("{dir}/{}/{name}", current_session_id(session_id))
    });
    format!(
        r#"if [[ -e {witness} && ! -e {state} ]]; then
  \builtin echo 'skilljail: not run, because the state of this session is missing; type /skilljail release, which starts it afresh' >&2
  \builtin exit 125
fi
"#
    )
}

/// Bash and zsh code that goes before [`env_file_snippet`], and puts the client's script back where
/// that expects it.
///
/// So that `pkill -f` cannot match its own shell, the client passes such a command's script in a
/// variable, and unsets that before the env file runs. The shell's first environment still has it.
pub fn script_recovery_snippet(
    host: &HostEnv,
    session_id: &str,
    sessions_dir: &str,
    flag: &str,
) -> String {
    let (state, id) = (shell_quote(&host.state.to_string_lossy()), current_session_id(session_id));
    format!(
        r#"if [[ ${{ZSH_EXECUTION_STRING:-$BASH_EXECUTION_STRING}} == '\eval '*{SCRIPT_VARIABLE}* && -e {state}/{sessions_dir}/{id}/{flag} ]]; then
  while IFS= \builtin read -r -d '' __skilljail; do
    [[ $__skilljail != {SCRIPT_VARIABLE}=* ]] || ZSH_EXECUTION_STRING=${{__skilljail#*=}}
  done </proc/$$/environ
fi
"#
    )
}
