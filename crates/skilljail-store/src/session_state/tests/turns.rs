use super::*;

#[test]
fn a_subagents_own_skill_governs_it_and_then_the_latest_active_one() {
    let mut state = with_skills(&[]);
    load(&mut state, LoadedSkill { agent: Some("x".into()), ..active("of-x") });
    load(&mut state, active("main"));
    load(&mut state, held("read"));
    let callers = [Some("x"), Some("y"), None];
    assert_eq!(callers.map(|agent| governing(&state, agent)), ["of-x", "main", "main"]);
    state.end_turn();
    assert_eq!(governing(&state, None), "read");
}

#[test]
fn a_skill_that_is_loaded_beneath_does_not_come_to_govern() {
    let mut state = with_skills(&["a"]);
    state.end_turn();
    let change = PendingChange { beneath: true, ..PendingChange::loading(vec![held("b")]) };
    state.apply(change, at(0)).unwrap();
    assert_eq!(governing(&state, None), "a");
}

#[test]
fn the_end_of_a_turn_holds_the_skills_and_voids_tickets_and_dialogs() {
    let mut state = with_skills(&["a"]);
    state.issue_ticket("call", None, None, run("ls", "a"), at(0));
    state.dialogs_mut().open("call", PendingChange::loading(vec![active("b")]));
    state.finish_turn(false);
    assert!(state.is_in_play() && !state.is_jailing() && !state.skills().any_active());
    assert!(state.tickets().is_empty() && !state.dialogs().any_open());
    assert_eq!(state.turn_count(), 1);
}

#[test]
fn background_work_keeps_its_skill_active_and_its_ticket() {
    let mut state = with_skills(&["a"]);
    state.issue_ticket("main", None, None, run("ls", "a"), at(0));
    state.issue_ticket("subagent", Some("x"), None, run("pwd", "a"), at(0));
    state.finish_turn(true);
    assert!(!state.turn.is_open && state.is_jailing() && state.skills().any_active());
    assert!(state.tickets().has("subagent") && !state.tickets().has("main"));
}

#[test]
fn a_new_prompt_ends_a_turn_that_was_interrupted() {
    let mut state = with_skills(&["a"]);
    state.follow_turn("one", false);
    state.follow_turn("one", true);
    state.follow_turn("", true);
    assert!(state.skills().any_active());
    state.follow_turn("two", true);
    assert!(!state.skills().any_active() && !state.turn.is_open);
}

#[test]
fn an_interrupt_leaves_skills_active_for_a_running_subagent() {
    let mut state = with_skills(&["a"]);
    state.agent_started("x");
    state.interrupt_turn();
    assert!(state.skills().any_active());
    state.agent_stopped("x");
    state.interrupt_turn();
    assert!(!state.skills().any_active() && state.agents().knows("x"));
    state.forget_agent("x");
    assert!(!state.agents().knows("x"));
}

#[test]
fn a_prompt_that_skips_the_model_closes_the_turn_unless_a_skill_is_active() {
    let mut state = with_skills(&["a"]);
    state.close_turn_if_idle();
    assert!(state.turn.is_open);
    state.end_turn();
    state.open_turn(at(1));
    state.close_turn_if_idle();
    assert!(!state.turn.is_open);
}

#[test]
fn holding_a_skill_leaves_the_users_own_commands_unjailed() {
    let mut state = with_skills(&[]);
    state.hold(held("style"), at(0)).unwrap();
    assert!(state.is_in_play() && !state.is_jailing());
}

#[test]
fn a_skill_gets_a_new_undo_journal_only_when_it_becomes_active_again() {
    let is_new = |effects: Vec<SideEffect>| {
        effects.iter().any(|effect| matches!(effect, SideEffect::EndActivation { .. }))
    };
    let mut state = with_skills(&["a"]);
    assert!(!is_new(load(&mut state, active("a"))));
    state.end_turn();
    assert!(!is_new(load(&mut state, held("a"))));
    assert!(is_new(load(&mut state, active("a"))));
}
