//! `request outside -- COMMAND`: one command with no jail, as Docker or `sudo` needs.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use skilljail_core::ceiling::{Ceiling, Forbidden};
use skilljail_core::shell::simple_command;
use skilljail_core::text::{listed, printable_whole};
use skilljail_store::effective::Confinement;
use skilljail_store::session_state::{PendingChange, QuestionId, SessionState, Widening};

use super::request::{Request, check_requests_are_open, refuse};
use crate::decide::context::HookContext;

/// What the client is given in place of the whole request. It has questions of its own about some
/// commands, and in bypass mode one of those would take the place of ours and then be skipped.
pub const PREFIX: &str = "skilljail request outside";

/// The dialog shows the whole command, which must therefore be short enough to be read.
const MAX_BYTES: usize = 1000;

/// `rest` is the shell text that follows [`PREFIX`].
pub fn request(context: &HookContext, state: &SessionState, rest: &str) -> Result<Request> {
    check_requests_are_open(context, state)?;
    if !Ceiling::in_force().allows_unjailed() {
        return refuse(format!("{}.", Forbidden("a command with no jail".into())));
    }
    let command = rest.trim_start().strip_prefix("-- ").unwrap_or_default().trim();
    // Quoted as one word, a pipeline is the command, and not the name of a program.
    let quoted = simple_command(command).filter(|words| words.len() == 1 && words[0].contains(' '));
    let command = quoted.map_or(command.into(), |mut words| words.remove(0));
    if command.is_empty() {
        return refuse(format!("write `{PREFIX} -- COMMAND`."));
    }
    let has_padding = command.contains(&" ".repeat(8))
        || command.contains(|c: char| c.is_whitespace() && c != ' ');
    if command.len() > MAX_BYTES || printable_whole(&command) != command || has_padding {
        return refuse(format!(
            "the user must be able to read the whole command, so write it as one line of at most {MAX_BYTES} bytes, with no control character or run of blanks."
        ));
    }
    let Some(loaded) = context.governing(state) else {
        return refuse("no skill is in play, so run the command as it is.");
    };
    match context.session.confinement(state, loaded)? {
        Confinement::Jailed(_) => {}
        Confinement::Trusted => {
            return refuse("there is no jail now, so run the command as it is.");
        }
        Confinement::Sealed(_) => return refuse("this skill is not approved, so nothing can run."),
    }
    let question = format!(
        "\"{}\" wants to run this once with NO JAIL, in {}. It can then do anything that you can.\n\n  {command}\n\n{}",
        loaded.skill.name,
        context.host().show(&context.origin.cwd),
        changed_files_warning(context, state)?
    );
    let id = QuestionId::outside(&command);
    Ok(Request::new(
        id,
        question,
        PendingChange::widening(Widening::RunOutside(command)),
        String::new(),
    ))
}

/// A harmless command can run what a jail has written, as `docker compose up` or `make` does.
fn changed_files_warning(context: &HookContext, state: &SessionState) -> Result<String> {
    let shown = |path: &PathBuf| {
        let in_project =
            path.strip_prefix(&state.client().project).map(|it| it.display().to_string());
        let name = in_project.unwrap_or_else(|_| context.host().show(path));
        // The shallowest come first, since build files are at the top and git's own are deep.
        (name.starts_with(".git/"), name.matches('/').count(), name)
    };
    let names: BTreeSet<_> = context.session.written_paths()?.iter().map(shown).collect();
    if names.is_empty() {
        return Ok(String::new());
    }
    let names = listed(names.iter().map(|(.., name)| name), 6);
    Ok(format!(
        "Note: the jail has changed project files in this session, and the command may run them: {names}.\n"
    ))
}
