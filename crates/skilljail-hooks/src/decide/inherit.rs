//! A forked session has a new id and an old conversation, so it takes over that conversation's skills.

use anyhow::Result;
use skilljail_store::session::Session;
use skilljail_store::session_state::{LoadedSkill, SessionState};

use crate::adapter::History;

/// Takes the skills from the parent session's state or, if that is gone, from the conversation.
pub fn from_history(session: &Session, state: &mut SessionState, history: History) -> Result<()> {
    let parent = history.parent_session.map(|id| session.store.session(&id)).transpose()?;
    if let Some(parent) = parent.as_ref().filter(|parent| parent.pins_file().exists()) {
        // The client goes on watching the files that it wrote in the parent session.
        let inherited = parent.update_pins(|pins| pins.clone())?;
        session.update_pins(|pins| pins.extend(inherited))?;
    }
    let parent = parent.map(|parent| parent.load_state()).transpose()?;
    if let Some(parent) = parent.filter(|parent| parent.client().is_known()) {
        let skills = parent.skills().iter().cloned().collect();
        return Ok(session.inherit(state, skills, parent.flows())?);
    }
    let catalog = state.client().catalog(session.store.machine);
    let found = history.skill_directories.iter().filter_map(|it| catalog.at(it).ok());
    let skills = found.map(LoadedSkill::held).collect::<Result<_, _>>()?;
    Ok(session.inherit(state, skills, &[])?)
}
