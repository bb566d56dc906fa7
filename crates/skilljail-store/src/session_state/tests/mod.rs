//! Tests of the transitions alone: no file, no process and no clock.

mod consent;
mod invariants;
mod lifecycle;
mod tickets;
mod turns;

use std::time::{Duration, SystemTime};

use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::Skill;

use super::*;
use crate::lifecycle::LifecycleState::{self, *};

const PID: i32 = 42;
const GRACE: Duration = Duration::from_secs(300);

fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

fn skill(name: &str) -> Skill {
    let root = CanonicalPath::root().child(name);
    Skill { name: name.into(), id: name.into(), found_at: root.to_path_buf(), root, plugin: None }
}

fn active(name: &str) -> LoadedSkill {
    LoadedSkill { skill: skill(name), tree: "tree".into(), active: true, agent: None }
}

fn held(name: &str) -> LoadedSkill {
    LoadedSkill { active: false, ..active(name) }
}

fn net(host: &str) -> Grant {
    Grant { kind: GrantKind::Net, value: host.into() }
}

fn run(command: &str, under: &str) -> TicketAction {
    TicketAction::Run { command: command.into(), under: active(under) }
}

fn load(state: &mut SessionState, loaded: LoadedSkill) -> Vec<SideEffect> {
    state.apply(PendingChange::loading(vec![loaded]), at(0)).unwrap()
}

/// A session in an open turn, in which the skills `names` were invoked in that order.
fn with_skills(names: &[&str]) -> SessionState {
    let mut state = SessionState::new(ClientInfo { pid: Some(PID), ..ClientInfo::default() });
    for name in names {
        load(&mut state, active(name));
    }
    state
}

fn governing<'a>(state: &'a SessionState, agent: Option<&str>) -> &'a str {
    &state.skills().governing(agent).unwrap().skill.name
}

fn redeem(state: &mut SessionState, text: &str, token: Option<&str>) -> TicketOutcome {
    state.redeem(text, token, |_| false, at(0)).0
}

fn transition(from: LifecycleState, to: LifecycleState) -> SideEffect {
    SideEffect::LogTransition { from, to }
}
