//! A ticket is good once, in its own session, and a bad one is told nothing.

use serde_json::json;

use super::rig::Rig;
use crate::harness::Ran;

fn issue(rig: &Rig, session: &str) -> String {
    let call = json!({"session_id": session, "tool_name": "Bash", "tool_use_id": "call", "tool_input": {"command": "echo ran"}});
    let reply = rig.hook("pre-bash", call);
    let rest = reply.ok().stdout.split_once("# skilljail ").unwrap().1;
    rest.chars().take_while(char::is_ascii_hexdigit).collect()
}

fn show(rig: &Rig, token: &str) -> Ran {
    rig.exec(&format!("echo ran # skilljail {token}"))
}

#[track_caller]
fn refused(rig: &Rig, token: &str) {
    let ran = show(rig, token);
    assert_eq!((&*ran.exits(125).stdout, &*ran.stderr), ("", "skilljail: authentication failed\n"));
}

#[test]
fn a_replay_a_guess_and_another_sessions_ticket_get_the_same_refusal() {
    let rig = Rig::new("");
    rig.start("two", "startup").ok();
    rig.load("two").ok();
    let (token, foreign) = (issue(&rig, "one"), issue(&rig, "two"));
    assert!(token.len() == 32 && token != foreign);
    refused(&rig, &foreign);
    refused(&rig, &token[..31]);
    show(&rig, &token).ok().says("ran");
    refused(&rig, &token);
    rig.hook("post-tool", json!({"hook_event_name": "PostToolUse", "tool_use_id": "call"})).ok();
    refused(&rig, &token);
    rig.verb("audit").says("unknown, or has been used").says("refused 4").never_says(&foreign);
}

#[test]
fn a_ticket_does_not_outlive_its_session() {
    for verb in ["abort", "release"] {
        let rig = Rig::new("");
        let token = issue(&rig, "one");
        rig.verb(verb).ok();
        rig.start("one", "resume").ok();
        rig.load("one").ok();
        refused(&rig, &token);
    }
}

#[test]
fn five_failures_in_a_row_lock_out_even_a_good_ticket_and_a_success_resets_the_count() {
    let rig = Rig::new("");
    let guess = |times| (0..times).for_each(|n: u32| refused(&rig, &format!("{n:032x}")));
    for _ in 0..2 {
        guess(4);
        show(&rig, &issue(&rig, "one")).ok();
    }
    guess(5);
    refused(&rig, &issue(&rig, "one"));
    rig.exec("echo ran").exits(125).says("authentication failed");
    rig.verb("status").says("no command for 15 minutes");
    rig.verb("release").ok();
    rig.load("one").ok();
    show(&rig, &issue(&rig, "one")).ok();
}

#[test]
fn a_ticket_that_was_out_when_the_session_stopped_still_goes_to_the_runner_and_runs_nothing() {
    for verb in ["pause", "abort"] {
        let rig = Rig::new("");
        let token = issue(&rig, "one");
        rig.verb(verb).ok();
        assert!(rig.world.home.join(".skilljail/sessions/one/jailing").exists());
        show(&rig, &token).exits(125).says("not run, because this session");
    }
}
