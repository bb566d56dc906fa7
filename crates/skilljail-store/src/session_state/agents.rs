//! The subagents that the conversation has started, by the client's ids for them.

use crate::bounded::push_unique;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Agents {
    pub(super) known: Vec<String>,
    /// Those of `known` that have not stopped.
    pub(super) running: Vec<String>,
}

impl Agents {
    /// Whether this conversation started the subagent, so that a message to it stays in the session.
    pub fn knows(&self, id: &str) -> bool {
        self.known.iter().any(|known| known == id)
    }

    pub fn any_running(&self) -> bool {
        !self.running.is_empty()
    }

    pub(super) fn start(&mut self, id: &str) {
        push_unique(&mut self.known, id.into());
        push_unique(&mut self.running, id.into());
    }

    pub(super) fn stop(&mut self, id: &str) {
        self.running.retain(|running| running != id);
    }

    pub(super) fn stop_all(&mut self) {
        self.running.clear();
    }

    pub(super) fn forget(&mut self, id: &str) {
        self.stop(id);
        self.known.retain(|known| known != id);
    }
}
