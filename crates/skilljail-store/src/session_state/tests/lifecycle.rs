use super::*;

#[test]
fn the_first_skill_starts_the_session_and_is_logged() {
    let mut state = with_skills(&[]);
    let effects = load(&mut state, active("a"));
    let new_activation = SideEffect::EndActivation { skill_id: "a".into() };
    let expected = [SideEffect::LogLoad(active("a")), new_activation, transition(Pending, Active)];
    assert_eq!(effects, expected);
    assert!(state.is_in_play() && state.is_jailing() && !state.is_halted());
}

#[test]
fn a_release_stops_the_jails_and_keeps_the_flows() {
    use skilljail_core::{classes::Class, compose::Flow};
    let mut state = with_skills(&["a"]);
    state.record_flow(Flow { class: Class::Secrets, reader: None, hosts: Vec::new() });
    let released = SideEffect::LogRelease(active("a"));
    let expected = [transition(Active, Completed), SideEffect::StopJails, released];
    assert_eq!(state.release(at(0)).unwrap(), expected);
    assert!(!state.is_in_play() && !state.is_halted());
    assert_eq!(state.flows().len(), 1);
}

#[test]
fn a_paused_or_disconnected_session_cannot_be_released() {
    for halted in [Paused, Disconnected] {
        let mut state = with_skills(&["a"]);
        state.transition(halted, at(0)).unwrap();
        assert!(state.release(at(0)).is_err());
        assert!(state.is_halted() && !state.skills().is_empty());
    }
}

#[test]
fn loading_a_skill_does_not_lift_an_abort() {
    let mut state = with_skills(&["a"]);
    state.transition(Aborted, at(0)).unwrap();
    load(&mut state, active("b"));
    assert_eq!(state.lifecycle(), Aborted);
}

#[test]
fn a_skill_after_a_release_starts_a_session_with_no_usage() {
    let mut state = with_skills(&["a"]);
    state.usage_mut(&skill("a")).reads = 7;
    state.release(at(0)).unwrap();
    load(&mut state, active("a"));
    assert_eq!((state.lifecycle(), state.usage(&skill("a"))), (Active, Usage::default()));
}

#[test]
fn only_the_current_clients_death_disconnects() {
    let mut state = with_skills(&["a"]);
    assert_eq!(state.client_lost(PID + 1, at(0)).unwrap(), []);
    assert_eq!(state.client_lost(PID, at(0)).unwrap(), [transition(Active, Disconnected)]);
}

#[test]
fn a_disconnected_session_is_aborted_when_its_grace_runs_out() {
    let mut state = with_skills(&["a"]);
    state.client_lost(PID, at(100)).unwrap();
    assert_eq!(state.remaining_grace(GRACE, at(399)), Some(Duration::from_secs(1)));
    assert_eq!(state.abort_after_grace(GRACE, at(399)).unwrap(), []);
    state.abort_after_grace(GRACE, at(400)).unwrap();
    assert_eq!((state.lifecycle(), state.remaining_grace(GRACE, at(400))), (Aborted, None));
}

#[test]
fn a_pause_outlasts_the_clients_exit_and_return() {
    let mut state = with_skills(&["a"]);
    state.transition(Paused, at(0)).unwrap();
    assert_eq!(state.client_exited(at(1)).unwrap(), [transition(Paused, Disconnected)]);
    state.client_returned(at(2)).unwrap();
    assert_eq!(state.lifecycle(), Paused);
}

#[test]
fn a_resumed_conversation_still_holds_its_skills_in_new_jails() {
    let mut state = with_skills(&["a"]);
    state.client_exited(at(0)).unwrap();
    assert!(state.is_halted());
    let effects = state.client_returned(at(1)).unwrap();
    assert_eq!(effects, [SideEffect::StopJails, transition(Pending, Active)]);
    assert_eq!(Vec::from_iter(state.skills().iter()), [&held("a")]);
}

#[test]
fn a_fork_is_in_play_before_it_inherits_and_holds_what_it_inherits() {
    let mut state = with_skills(&[]);
    state.await_inheritance();
    assert!(state.is_in_play());
    load(&mut state, active("own"));
    let by_agent = LoadedSkill { agent: Some("x".into()), ..active("old") };
    state.inherit(vec![by_agent, held("own")], &[], at(0)).unwrap();
    assert_eq!(Vec::from_iter(state.skills().iter()), [&held("old"), &active("own")]);
    assert!(!state.awaits_inheritance());
}
