//! Shell commands, their tickets, and `skilljail request`.

use skilljail_store::session_state::{TicketAction, TicketOutcome};

use super::fixture::{Fixture, write};
use crate::decision::{Reason, Rewrite};
use crate::event::Action;

const WORKSPACE: &str = "uses: [workspace]";

/// Does what `skilljail exec` does with a command, and returns the skill whose jail it would get.
fn redeem(fixture: &Fixture, command: &str) -> String {
    let session = fixture.session();
    match session.update_state(|state| session.redeem_ticket(state, command)).unwrap() {
        TicketOutcome::Accepted(TicketAction::Run { under, .. }) => under.skill.name,
        _ => panic!("no ticket for {command}"),
    }
}

#[test]
fn with_no_skill_in_play_only_a_self_grant_is_questioned() {
    let fixture = Fixture::new();
    assert_eq!(fixture.shell("ls").allows(Reason::NoSkillInPlay).rewrite, None);
    assert!(fixture.state().tickets().is_empty());
    fixture.shell("skilljail approve --all --yes").asks(Reason::SelfGrant);
}

#[test]
fn a_command_that_leaves_its_ticket_unused_ends_the_turn() {
    let fixture = Fixture::under_skill(WORKSPACE);
    fixture.shell("make").allows(Reason::SentToJail);
    assert_eq!(redeem(&fixture, "make"), "demo");
    fixture.finish_call().allows(Reason::NothingToDecide);

    fixture.shell("make").allows(Reason::SentToJail);
    fixture.finish_call().ends_turn(Reason::MissingReceipt);
}

#[test]
fn without_the_shim_no_command_runs_and_the_advice_is_in_the_clients_words() {
    let mut fixture = Fixture::under_skill(WORKSPACE);
    fixture.has_shim = false;
    assert!(fixture.shell("ls").denies(Reason::JailUnreachable).contains("Acme with --again"));
    assert!(fixture.state().tickets().is_empty());
}

#[test]
fn a_script_of_a_skill_that_was_never_loaded_runs_in_that_skills_jail() {
    let fixture = Fixture::new();
    let script = fixture.install("demo", WORKSPACE).join("run.py");
    write(&script, "");
    fixture.install_approved("demo", WORKSPACE);
    let command = format!("python3 {}", script.display());
    fixture.shell(&command).allows(Reason::SentToJail);
    assert_eq!(redeem(&fixture, &command), "demo");
}

#[test]
fn a_question_whose_dialog_might_be_skipped_goes_through_a_request() {
    let mut fixture = Fixture::under_skill(WORKSPACE);
    fixture.end_turn();
    let page = fixture.install_approved("online", "net: {allow: [docs.test]}").join("SKILL.md");
    fixture.shows_dialogs = false;
    let refusal = fixture.shell(&format!("cat {}", page.display())).denies(Reason::NeedsConsent);
    assert!(refusal.ends_with("skilljail request approve online"));
    assert!(
        fixture.shell("skilljail request approve online").asks(Reason::Request).contains("(R6)")
    );
    assert_eq!(fixture.governing().unwrap(), "demo");
}

#[test]
fn only_what_was_refused_can_be_requested_and_three_noes_end_the_requests() {
    let mut fixture = Fixture::under_skill(WORKSPACE);
    // A fetch then cannot ask by itself, and is refused.
    fixture.shows_dialogs = false;
    let request = |host| fixture.shell(&format!("skilljail request net {host}"));
    let provoke = |host| fixture.call(Action::Fetch { url: format!("https://{host}/") });
    assert!(request("a.test").denies(Reason::RequestRefused).contains("was not refused"));
    provoke("a.test");
    assert!(matches!(request("a.test").rewrite, Some(Rewrite::Request(_))));
    assert!(request("a.test").denies(Reason::RequestRefused).contains("already been asked"));
    for host in ["b.test", "c.test"] {
        provoke(host);
        request(host).asks(Reason::Request);
    }
    provoke("d.test");
    assert!(request("d.test").denies(Reason::RequestRefused).contains("declined 3"));
}
