//! With no audit log nothing is widened, and everything can still be stopped.

use std::fs;

use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_store::lifecycle::LifecycleState;
use skilljail_store::session_state::PendingChange;
use skilljail_store::ticket::{TicketOutcome, TicketRefusal};

use crate::Scratch;

/// A directory in the log's place stops root too.
fn break_log(it: &Scratch) {
    let log = it.root.join("state/audit/one.jsonl");
    fs::remove_file(&log).unwrap();
    fs::create_dir(&log).unwrap();
}

#[test]
fn the_check_adds_no_entry_and_notices_a_broken_log() {
    let it = Scratch::new();
    it.load();
    let audit = it.session().audit();
    let before = fs::read(it.root.join("state/audit/one.jsonl")).unwrap();
    audit.check_writable().unwrap();
    assert_eq!(fs::read(it.root.join("state/audit/one.jsonl")).unwrap(), before);
    break_log(&it);
    assert!(audit.check_writable().unwrap_err().to_string().contains("one.jsonl"));
}

#[test]
fn a_grant_and_a_resume_fail_and_change_nothing_but_a_pause_works() {
    let it = Scratch::new();
    let (session, (mut state, _)) = (it.session(), it.load());
    break_log(&it);
    session.transition(&mut state, LifecycleState::Paused).unwrap();

    let paused = state.clone();
    let grant = Grant { kind: GrantKind::Net, value: "a.example".into() };
    let change = PendingChange::granting(it.skill.clone(), grant);
    assert!(session.apply_change(&mut state, change).is_err());
    assert!(session.transition(&mut state, LifecycleState::Active).is_err());
    assert_eq!((state.lifecycle(), &state), (LifecycleState::Paused, &paused));
}

#[test]
fn a_bad_token_is_still_refused_and_counted() {
    let it = Scratch::new();
    let (session, (mut state, _)) = (it.session(), it.load());
    break_log(&it);
    let mut redeem = |text| session.redeem_ticket(&mut state, text).unwrap();
    for _ in 0..5 {
        assert_eq!(
            redeem("ls # skilljail 00"),
            TicketOutcome::Refused(TicketRefusal::UnknownToken)
        );
    }
    assert_eq!(redeem("ls"), TicketOutcome::Refused(TicketRefusal::LockedOut));
}
