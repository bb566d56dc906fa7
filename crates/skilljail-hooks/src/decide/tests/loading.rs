//! How skills come into play, and how long they stay.

use skilljail_store::lifecycle::LifecycleState;

use super::fixture::{Fixture, write};
use crate::decision::Reason;
use crate::event::{ConfigChange, Event, StartKind, TypedSkill};

const WORKSPACE: &str = "uses: [workspace]";

fn typed(name: &str) -> Event {
    Event::TypedSkill(TypedSkill { name: name.into(), prompt: format!("/{name}") })
}

#[test]
fn an_unapproved_skill_comes_into_play_only_after_a_yes() {
    let fixture = Fixture::new();
    fixture.install("demo", WORKSPACE);
    assert!(fixture.load("demo").asks(Reason::NeedsConsent).contains("will run in a jail"));
    assert_eq!(fixture.governing(), None);
    assert!(fixture.finish_call().for_model[0].contains("demo runs in a jail"));
    assert_eq!(fixture.governing().unwrap(), "demo");
}

#[test]
fn with_nobody_to_ask_an_unapproved_skill_is_sealed() {
    let mut fixture = Fixture::new();
    fixture.origin.can_ask = false;
    fixture.install("demo", WORKSPACE);
    fixture.load("demo").allows(Reason::SkillAdmitted);
    fixture.shell("true").denies(Reason::SkillIsSealed);
}

#[test]
fn a_skill_that_changed_after_its_approval_cannot_be_typed() {
    let fixture = Fixture::new();
    write(&fixture.install_approved("demo", WORKSPACE).join("added"), "");
    assert!(fixture.send(typed("demo")).denies(Reason::LoadRefused).contains("has changed"));
    assert_eq!(fixture.governing(), None);
}

#[test]
fn typing_a_name_again_answers_the_question_about_it() {
    let fixture = Fixture::new();
    fixture.send(typed("missing")).denies(Reason::NeedsConsent);
    fixture.send(typed("other")).denies(Reason::NeedsConsent);
    fixture.send(typed("missing")).allows(Reason::SkillAdmitted);
}

#[test]
fn a_switch_to_a_skill_with_more_reach_asks_once() {
    let fixture = Fixture::under_skill(WORKSPACE);
    fixture.install_approved("online", "net: {allow: [docs.test]}");
    assert!(fixture.load("online").asks(Reason::NeedsConsent).contains("(R6)"));
    fixture.finish_call();
    fixture.load("demo").allows(Reason::SkillAdmitted);
    fixture.load("online").allows(Reason::SkillAdmitted);
}

#[test]
fn a_skill_is_held_after_its_turn_and_by_a_fork_of_its_conversation() {
    let mut fixture = Fixture::under_skill(WORKSPACE);
    fixture.end_turn();
    assert!(!fixture.state().skills().any_active());
    fixture.shell("true").allows(Reason::SentToJail);

    fixture.history.parent_session = Some(fixture.session_id.into());
    fixture.session_id = "fork";
    fixture.send(Event::SessionStart(StartKind::Continued));
    fixture.shell("true").allows(Reason::SentToJail);
    assert_eq!(fixture.governing().unwrap(), "demo");
}

#[test]
fn a_paused_session_runs_no_tool() {
    let fixture = Fixture::under_skill(WORKSPACE);
    let session = fixture.session();
    session.update_state(|state| session.transition(state, LifecycleState::Paused)).unwrap();
    fixture.shell("true").denies(Reason::SessionNotRunning);
    fixture.load("demo").denies(Reason::SessionNotRunning);
}

#[test]
fn only_the_users_own_file_turns_the_hooks_off_and_not_under_a_skill() {
    let change = |is_users| Event::ConfigChange(ConfigChange { file: Some("/a".into()), is_users });
    let fixture = Fixture::new();
    fixture.send(change(true)).allows(Reason::NothingToDecide);
    fixture.send(change(false)).denies(Reason::UnsafeConfig);
    Fixture::under_skill(WORKSPACE).send(change(true)).denies(Reason::UnsafeConfig);
}
