use super::TicketOutcome::{Accepted, Refused, UsersOwn};
use super::TicketRefusal::*;
use super::*;

fn with_token(token: &str) -> SessionState {
    let mut state = with_skills(&["a", "b"]);
    state.issue_ticket("call", None, Some(token.into()), run("ls", "a"), at(0));
    state
}

#[test]
fn a_token_runs_its_tickets_command_once() {
    let mut state = with_token("aa");
    assert_eq!(redeem(&mut state, "anything else", Some("aa")), Accepted(run("ls", "a")));
    assert_eq!(redeem(&mut state, "anything else", Some("aa")), Refused(UnknownToken));
}

#[test]
fn a_part_of_a_token_is_refused() {
    for guess in ["", "a", "aab"] {
        assert_eq!(redeem(&mut with_token("aa"), "ls", Some(guess)), Refused(UnknownToken));
    }
}

#[test]
fn five_bad_tokens_lock_out_even_a_good_one() {
    let mut state = with_token("aa");
    for _ in 0..5 {
        redeem(&mut state, "ls", Some("bb"));
    }
    assert_eq!(redeem(&mut state, "ls", Some("aa")), Refused(LockedOut));
    assert_eq!(redeem(&mut state, "ls", None), Refused(LockedOut));
    assert!(matches!(state.redeem("ls", None, |_| false, at(901)).0, Accepted(_)));
}

#[test]
fn a_good_token_resets_the_count_of_bad_ones() {
    let mut state = with_token("aa");
    for guess in ["1", "2", "3", "4", "aa", "5"] {
        redeem(&mut state, "ls", Some(guess));
    }
    assert_eq!(state.tickets().lockout().left(at(0)), None);
}

#[test]
fn an_announced_command_that_quotes_a_token_is_no_guess() {
    let mut state = with_skills(&["a"]);
    state.issue_ticket("call", None, None, run("grep bb", "a"), at(0));
    assert_eq!(redeem(&mut state, " grep bb\n", Some("bb")), Accepted(run("grep bb", "a")));
}

#[test]
fn only_the_token_confirms_a_dialog() {
    let mut state = with_token("aa");
    let change = PendingChange::granting(skill("a"), net("a.example"));
    state.dialogs_mut().open("call", change.clone());
    assert_eq!(state.redeem("ls", None, |_| false, at(0)).1, None);
    assert_eq!(state.redeem("ls", Some("bb"), |_| false, at(0)).1, None);
    assert_eq!(state.redeem("ls", Some("aa"), |_| false, at(0)).1, Some(change));
    assert!(!state.dialogs().any_open());
}

#[test]
fn a_halted_session_runs_nothing_and_confirms_nothing() {
    let mut state = with_token("aa");
    state.dialogs_mut().open("call", PendingChange::default());
    state.transition(Paused, at(0)).unwrap();
    assert_eq!(state.redeem("ls", Some("aa"), |_| false, at(0)), (Refused(Halted(Paused)), None));
}

#[test]
fn a_command_with_no_ticket_is_jailed_under_the_governing_skill() {
    assert_eq!(redeem(&mut with_token("aa"), "ls", None), Accepted(run("ls", "b")));
    assert_eq!(redeem(&mut with_skills(&[]), "ls", None), Refused(NoSkillLoaded));
}

#[test]
fn inline_shell_runs_once_under_its_own_skill() {
    let mut state = with_skills(&["a", "b"]);
    state.expect_inline("date", active("a"), at(0));
    assert_eq!(redeem(&mut state, "date", None), Accepted(run("date", "a")));
    assert_eq!(redeem(&mut state, "date", None), Accepted(run("date", "b")));
}

#[test]
fn after_an_interrupt_a_command_is_the_users_unless_a_subagents_is_due() {
    let mut state = with_skills(&["a"]);
    state.open_turn(at(5));
    assert_eq!(state.redeem("ls", None, |since| since == Some(at(5)), at(6)).0, UsersOwn);
    state.issue_ticket("call", Some("x"), None, run("pwd", "a"), at(5));
    assert_eq!(state.redeem("ls", None, |_| true, at(6)).0, Accepted(run("ls", "a")));
}

#[test]
fn a_command_that_never_reached_the_runner_is_reported() {
    let missing =
        MissingReceipt { command: "ls".into(), skill: skill("a"), token: Some("aa".into()) };
    assert_eq!(with_token("aa").settle_ticket("call", false), Some(missing));

    for token in [Some("aa"), None] {
        let mut state = with_token("aa");
        redeem(&mut state, "as another hook rewrote it", token);
        assert_eq!(state.settle_ticket("call", false), None);
        assert!(state.tickets().is_empty());
    }
}

#[test]
fn a_background_commands_ticket_outlasts_its_call_its_agent_and_the_turn() {
    let mut state = with_skills(&["a"]);
    state.issue_ticket("call", Some("x"), Some("aa".into()), run("serve", "a"), at(0));
    state.issue_ticket("other", Some("x"), Some("bb".into()), run("ls", "a"), at(0));
    assert_eq!(state.settle_ticket("call", true), None);
    state.agent_stopped("x");
    state.finish_turn(true);
    assert_eq!(redeem(&mut state, "serve", Some("aa")), Accepted(run("serve", "a")));
    assert_eq!(redeem(&mut state, "ls", Some("bb")), Refused(UnknownToken));
}
