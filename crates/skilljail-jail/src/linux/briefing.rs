//! How the keeper and init come by their plan: they are forked with it, or ahead of it.

use std::borrow::Cow;

use super::Cores;
use crate::channel::Channel;
use crate::error::{During, JailError, PASS_PLAN};
use crate::plan::Plan;
use crate::walls::Walls;

#[derive(Clone, Copy)]
pub enum Briefing<'a> {
    Inherited(&'a Plan),
    /// The supervisor is still making it, and will send it as its first message.
    Awaited(&'a Walls, Cores),
}

impl<'a> Briefing<'a> {
    pub fn walls(self) -> &'a Walls {
        match self {
            Self::Inherited(plan) => &plan.walls,
            Self::Awaited(walls, _) => walls,
        }
    }

    /// For the keeper, which started init on its own core and has the less urgent work.
    pub fn make_room(self) {
        if let Self::Awaited(_, cores) = self {
            cores.send_away(None);
        }
    }

    pub fn plan(self, supervisor: &Channel) -> Result<Cow<'a, Plan>, JailError> {
        let cores = match self {
            Self::Inherited(plan) => return Ok(Cow::Borrowed(plan)),
            Self::Awaited(_, cores) => cores,
        };
        let sent = supervisor.receive().during(PASS_PLAN)?;
        cores.reclaim();
        sent.map(|(plan, _)| Cow::Owned(plan)).ok_or("the supervisor has gone").during(PASS_PLAN)
    }
}
