use super::*;
use crate::project::Holder;

#[test]
fn a_grant_goes_to_one_skill_and_ends_its_request() {
    let (mut state, grant) = (with_skills(&["a", "b"]), net("a.example"));
    state.consent_mut().record_denied(&skill("a"), grant.clone());
    assert_eq!(state.skill_denied(&grant), Some(&active("a")));
    assert_eq!(state.skill_denied(&net("b.example")), None);

    let effects = state.apply(PendingChange::granting(skill("a"), grant.clone()), at(0)).unwrap();
    assert!(matches!(&effects[..], [SideEffect::LogGrant { .. }]));
    assert_eq!(Vec::from_iter(state.consent().grants_of(&[Holder::skill(&skill("a"))])), [&grant]);
    assert_eq!(state.consent().grants_of(&[Holder::skill(&skill("b"))]).count(), 0);
    assert_eq!(state.skill_denied(&grant), None);
}

#[test]
fn only_grants_and_proposals_with_no_yes_count_as_declined() {
    let mut state = with_skills(&["a"]);
    let grant = QuestionId::grant(&Holder::skill(&skill("a")), &net("a.example"));
    for question in [
        grant.clone(),
        QuestionId::apply("+ a line"),
        QuestionId::release(0),
        QuestionId::approve("a", 0),
        QuestionId::typed_load("grant ", &[], None),
    ] {
        state.consent_mut().record_asked(question);
    }
    assert_eq!(state.consent().declined_requests(), 2);
    state.apply(PendingChange { agree: vec![grant.clone()], ..Default::default() }, at(0)).unwrap();
    assert_eq!(state.consent().declined_requests(), 1);
    assert!(state.consent().has_agreed(&grant) && !state.consent().was_asked(&grant));
}

#[test]
fn question_ids_keep_their_stored_form() {
    for (id, stored) in [
        (QuestionId::release(3), "release 3"),
        (QuestionId::approve("kit:a", 3), "approve kit:a 3"),
        (
            QuestionId::grant(&Holder::skill(&skill("a")), &net("a.example")),
            "grant a net a.example",
        ),
        (
            QuestionId::apply(""),
            "apply e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
        ),
    ] {
        assert_eq!(QuestionId::from(stored.to_owned()), id);
        assert_eq!(String::from(id), stored);
    }
}

#[test]
fn a_typed_load_is_another_question_when_anything_about_it_differs() {
    let finding = [QuestionId::from("R4 a ~".to_owned())];
    let asked = QuestionId::typed_load("a", &finding, None);
    assert_eq!(QuestionId::from(String::from(asked.clone())), asked);
    assert_ne!(QuestionId::typed_load("b", &finding, None), asked);
    assert_ne!(QuestionId::typed_load("a", &[], None), asked);
    assert_ne!(QuestionId::typed_load("a", &finding, Some(&skill("b"))), asked);
}

#[test]
fn an_offer_replaces_its_namesake_and_ends_with_a_release() {
    let mut state = with_skills(&["a"]);
    for question in ["first", "second"] {
        let change = PendingChange::default();
        state.dialogs_mut().offer(OfferedApproval {
            name: "b".into(),
            question: question.into(),
            change,
        });
    }
    state.end_turn();
    assert_eq!(state.dialogs().offered("b").unwrap().question, "second");
    state.release(at(0)).unwrap();
    assert_eq!(state.dialogs().offered("b"), None);
}

#[test]
fn endless_denials_do_not_grow_the_state_without_bound() {
    let mut state = with_skills(&["a"]);
    for number in 0..600 {
        state.consent_mut().record_denied(&skill("a"), net(&format!("{number}.example")));
    }
    assert_eq!(state.skill_denied(&net("0.example")), None);
    assert!(state.skill_denied(&net("599.example")).is_some());
}
