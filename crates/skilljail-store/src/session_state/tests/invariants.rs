//! Random sequences of events, with what must hold after each.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::super::format::StateFile;
use super::*;

const NAMES: &[&str] = &["a", "b", "c"];

#[derive(Clone, Copy, Debug)]
enum Step {
    Load,
    Hold,
    Grant,
    Release,
    Pause,
    Resume,
    Abort,
    ClientLost,
    ClientExited,
    ClientReturned,
    GraceCheck,
    Prompt,
    FinishTurn,
    AgentStarted,
    AgentStopped,
    Issue,
    Inline,
    Redeem,
    Settle,
}

/// Tickets are listed more than once, so that sequences often reach a redemption.
#[rustfmt::skip]
const STEPS: &[Step] = {
    use Step::*;
    &[
        Load, Load, Hold, Grant, Release, Pause, Resume, Abort, ClientLost, ClientExited, ClientReturned, GraceCheck,
        Prompt, FinishTurn, AgentStarted, AgentStopped, Issue, Issue, Issue, Inline, Redeem, Redeem, Redeem, Settle,
    ]
};

#[derive(Default)]
struct Model {
    state: SessionState,
    tokens_issued: usize,
    tokens_accepted: BTreeSet<String>,
}

impl Model {
    fn take(&mut self, step: Step, name: &str, flag: bool, now: SystemTime) -> Vec<SideEffect> {
        let before = self.state.clone();
        let state = &mut self.state;
        let result = match step {
            Step::Load => state.apply(PendingChange::loading(vec![active(name)]), now),
            Step::Hold => state.hold(held(name), now),
            Step::Grant => state.apply(PendingChange::granting(skill(name), net(name)), now),
            Step::Release => state.release(now),
            Step::Pause => state.transition(Paused, now),
            Step::Resume if state.lifecycle() == Paused => state.transition(Active, now),
            Step::Abort => state.transition(Aborted, now),
            Step::ClientLost => state.client_lost(PID, now),
            Step::ClientExited => state.client_exited(now),
            Step::ClientReturned => state.client_returned(now),
            Step::GraceCheck => state.abort_after_grace(GRACE, now),
            _ => {
                self.take_without_side_effects(step, name, flag, now);
                Ok(Vec::new())
            }
        };
        result.unwrap_or_else(|_| {
            assert_eq!(self.state, before, "a refused {step:?} changed the state");
            Vec::new()
        })
    }

    fn take_without_side_effects(&mut self, step: Step, name: &str, flag: bool, now: SystemTime) {
        let state = &mut self.state;
        let latest_token = self.tokens_issued.to_string();
        match step {
            Step::Prompt => {
                state.follow_turn(name, true);
                state.open_turn(now);
            }
            Step::FinishTurn => state.finish_turn(flag),
            Step::AgentStarted => state.agent_started(name),
            Step::AgentStopped => state.agent_stopped(name),
            Step::Issue => {
                self.tokens_issued += 1;
                let token = Some(self.tokens_issued.to_string());
                state.issue_ticket(name, flag.then_some(name), token, run("ls", name), now);
                state.dialogs_mut().open(name, PendingChange::granting(skill(name), net(name)));
                assert!(state.is_jailing());
            }
            Step::Inline => state.expect_inline("date", active(name), now),
            Step::Redeem => {
                let may_run = !state.is_halted() && state.tickets().lockout().left(now).is_none();
                let token = flag.then_some(&*latest_token);
                let (outcome, confirmed) = state.redeem("ls", token, |_| false, now);
                assert_ne!(outcome, TicketOutcome::UsersOwn, "unjailed with no interrupt");
                let is_accepted = matches!(outcome, TicketOutcome::Accepted(_));
                assert!(may_run || !is_accepted, "ran while halted or locked out");
                assert!(confirmed.is_none() || (is_accepted && flag), "confirmed with no token");
                if is_accepted && flag {
                    assert!(self.tokens_accepted.insert(latest_token), "a token was used twice");
                }
            }
            Step::Settle => drop(state.settle_ticket(name, flag)),
            _ => {}
        }
    }
}

fn ids(state: &SessionState) -> BTreeSet<&str> {
    state.skills().iter().map(|loaded| &*loaded.skill.id).collect()
}

fn check(step: Step, before: &SessionState, after: &SessionState, effects: &[SideEffect]) {
    assert_eq!(ids(after).len(), after.skills().iter().count(), "a skill is loaded twice");
    assert_eq!(after.disconnection.is_some(), after.lifecycle() == Disconnected);
    assert!(after.lifecycle() != Pending || after.skills().is_empty());

    // Only a release frees the agent, and the log has every skill that comes or goes.
    for id in ids(before).difference(&ids(after)) {
        assert!(matches!(step, Step::Release));
        let is_logged = |it: &_| matches!(it, SideEffect::LogRelease(it) if it.skill.id == *id);
        assert!(effects.iter().any(is_logged));
    }
    for id in ids(after).difference(&ids(before)) {
        let is_logged = |it: &_| matches!(it, SideEffect::LogLoad(it) if it.skill.id == *id);
        assert!(effects.iter().any(is_logged));
    }

    if after.lifecycle() != before.lifecycle() {
        let logged = effects.iter().rev().find_map(|effect| match effect {
            SideEffect::LogTransition { to, .. } => Some(*to),
            _ => None,
        });
        assert_eq!(logged.unwrap_or(Pending), after.lifecycle());
    }
    if before.is_halted() && !after.is_halted() {
        assert!(matches!(step, Step::Resume | Step::Release | Step::ClientReturned), "{step:?}");
    }

    let json = serde_json::to_string(&StateFile::from(after.clone())).unwrap();
    assert_eq!(SessionState::from(serde_json::from_str::<StateFile>(&json).unwrap()), *after);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_sequence_of_events_breaks_an_invariant(
        steps in prop::collection::vec((select(STEPS), select(NAMES), any::<bool>()), 0..40),
    ) {
        let mut model = Model { state: with_skills(&[]), ..Model::default() };
        for (minute, (step, name, flag)) in (0..).zip(steps) {
            let before = model.state.clone();
            let effects = model.take(step, name, flag, at(minute * 60));
            check(step, &before, &model.state, &effects);
        }
    }
}
