//! Files in format 1, as earlier releases wrote them, and the deprecated interface to them.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use skilljail_core::load_effects::LoadEffect;
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_store::StoreError;
use skilljail_store::lifecycle::LifecycleState;
use skilljail_store::project::Holder;
use skilljail_store::session_state::QuestionId;

use crate::Scratch;

const STATE_FILE: &str = "state/sessions/one/ledger.json";

/// A session's state with something in every field.
fn full_state(it: &Scratch) -> Value {
    let lock = it.store().offer(&it.skill, &it.workspace).unwrap().lock;
    let loaded = json!({"skill": it.skill, "tree": "ab", "active": true, "agent": "x"});
    let grant = json!({"kind": "net", "value": "a.example"});
    let change = json!({
        "approve": [[it.skill, lock]], "enter": [loaded], "beneath": true, "agree": ["R6 hello b"],
        "grant": [it.skill, grant], "release": true,
    });
    let time = json!({"secs_since_epoch": 1000, "nanos_since_epoch": 5});
    json!({
        "format": 1,
        "client": {
            "pid": 42, "project": it.root.join("project"), "transcript": "/t.jsonl", "added": ["/a"],
            "plugin_folders": ["/p"], "preloads": [["helper", ["hello"]]], "files": [["read", "/f"]],
            "env_file": "/e", "has_handed_over": true, "skill_roots": ["/s"],
        },
        "state": "disconnected", "absence": {"since": time, "was_paused": true},
        "skills": [loaded], "turn_open": true, "turn_id": "t", "turns": 3, "inherits": true,
        "last_acted": "2026-01-02T03:04:05.678Z",
        "tickets": [{
            "token": "aa", "call": "c1", "agent": "x", "taken": false, "in_background": true,
            "errand": {"Run": {"command": "ls", "under": loaded}}, "unticketed_before": 1,
        }, {
            "token": null, "call": "c2", "agent": null, "taken": true, "in_background": false,
            "errand": {"Confirm": {"message": "released."}}, "unticketed_before": 2,
        }],
        "lockout": {"failures": 5, "until": time}, "inline": [["date", loaded]], "unticketed": 2,
        "pending": [["c1", change]], "offered": [["hello", "Approve it?", change]],
        "refused": [["hello", grant]], "granted": [["hello", {"kind": "env", "value": "EDITOR"}]],
        "asked": ["grant hello net a.example", "release 2", "hello has very wide access: ~. (R4)\n"],
        "agreed": ["R4 hello ~", "approve hello 1"],
        "flows": [{"class": "secrets", "reader": "hello", "hosts": ["a.example"]}],
        "in_development": [["hello", lock.manifest]], "agents": ["x", "y"], "working": ["x"],
        "plans": ["/plan.md"], "used": {"hello": {"reads": 1, "writes": 2, "written": 3}},
    })
}

fn save_full_state(it: &Scratch) -> Value {
    let stored = full_state(it);
    it.write(STATE_FILE, &stored.to_string());
    it.write("state/sessions/one/in-play", "");
    stored
}

fn saved(it: &Scratch) -> Value {
    serde_json::from_slice(&std::fs::read(it.root.join(STATE_FILE)).unwrap()).unwrap()
}

#[test]
fn a_stored_session_means_what_it_meant() {
    let it = Scratch::new();
    save_full_state(&it);
    let state = it.session().load_state().unwrap();
    let grant = Grant { kind: GrantKind::Net, value: "a.example".into() };
    let later = SystemTime::UNIX_EPOCH + Duration::new(1060, 5);

    assert_eq!((state.lifecycle(), state.turn_count()), (LifecycleState::Disconnected, 3));
    assert_eq!(
        state.remaining_grace(Duration::from_secs(90), later),
        Some(Duration::from_secs(30))
    );
    assert_eq!(state.client().preloads_of("helper").unwrap(), ["hello"]);
    assert_eq!(state.skill_denied(&grant).unwrap().skill, it.skill);
    assert!(state.consent().was_asked(&QuestionId::grant(&Holder::skill(&it.skill), &grant)));
    assert!(state.consent().has_agreed(&QuestionId::approve("hello", 1)));
    assert_eq!(state.consent().declined_requests(), 1);
    assert!(state.tickets().has("c2") && state.dialogs().is_open("c1"));
    assert_eq!(state.dialogs().offered("hello").unwrap().change.approve[0].lock.name, "hello");
    assert!(state.agents().knows("y") && state.agents().any_running());
    assert_eq!(state.usage(&it.skill).written, 3);
}

#[test]
fn a_stored_session_is_saved_again_with_nothing_lost() {
    let it = Scratch::new();
    let mut expected = save_full_state(&it);
    let read_once = it.session().update_state(|state| {
        state.usage_mut(&it.skill).reads += 1;
        Ok::<_, StoreError>(())
    });
    read_once.unwrap();
    expected["used"]["hello"]["reads"] = 2.into();
    assert_eq!(saved(&it), expected);
}

#[test]
#[allow(deprecated)]
fn the_deprecated_ledger_reads_and_changes_the_same_state() {
    use skilljail_store::force::Force;
    use skilljail_store::ledger::{Effect, Errand};
    use skilljail_store::redeem::Redemption;
    use skilljail_store::state::State;

    let it = Scratch::new();
    save_full_state(&it);
    let session = it.session();
    let changed = session.update(|ledger| {
        (ledger.lockout, ledger.pending) = Default::default();
        session.reconnect(ledger)?;
        assert!(matches!(session.redeem(ledger, "date")?, Redemption::Refused(why) if why.contains("paused")));
        session.transit(ledger, State::Active)?;
        let redeemed = session.redeem(ledger, "ls # skilljail aa")?;
        assert!(matches!(redeemed, Redemption::Errand(Errand::Run { command, .. }) if command == "ls"));
        let force = session.force(ledger, &ledger.skills[0])?;
        assert!(matches!(force, Force::Jailed { editable: true, .. }));
        assert_eq!(session.policy(ledger, &it.skill, &force)?.env, ["EDITOR"]);
        session.apply(ledger, Effect { release: true, ..Effect::default() })?;
        ledger.end_turn();
        assert!(matches!(session.redeem(ledger, "ls"), Err(StoreError::NotRun(_))));
        Ok::<_, StoreError>(())
    });
    changed.unwrap();
    assert_eq!((&saved(&it)["state"], &saved(&it)["skills"]), (&json!("completed"), &json!([])));
    assert!(!session.is_in_play());
}

#[test]
fn a_lock_approves_exactly_the_load_effects_that_it_stores() {
    let it = Scratch::new();
    it.write("skill/SKILL.md", "---\nhooks: {}\n---\nSay hello.\n");
    let mut lock = it.store().offer(&it.skill, &it.workspace).unwrap().lock;
    assert_eq!(lock.outside, ["run its own hooks, outside the jail"]);

    lock.outside =
        ["attach ~/notes to the conversation", "run its own hooks"].map(Into::into).into();
    assert!(lock.allows_outside(&LoadEffect::Attach("~/notes".into())));
    assert!(!lock.allows_outside(&LoadEffect::Attach("~/notes/more".into())));
    assert!(!lock.allows_outside(&LoadEffect::RunHooks));
}
