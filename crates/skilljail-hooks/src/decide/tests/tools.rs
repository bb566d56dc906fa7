//! The tools that neither run a command nor open a file.

use super::fixture::Fixture;
use crate::decision::Reason;
use crate::event::{Action, Event, Prompt, PromptKind, ScheduledPrompt, ToolCall};

const WORKSPACE: &str = "uses: [workspace]";

#[test]
fn a_fetch_reaches_only_the_declared_hosts() {
    let fixture = Fixture::under_skill("net: {allow: [docs.test]}");
    let fetch = |url: &str| fixture.call(Action::Fetch { url: url.into() });
    fetch("https://docs.test/a").allows(Reason::WithinPolicy);
    fetch("https://other.test/").asks(Reason::Request);
    // That question got no yes, and so is not put again.
    for url in ["https://other.test/", "https://docs.test@other.test/", "file:///etc/passwd"] {
        fetch(url).denies(Reason::OutsidePolicy);
    }
}

#[test]
fn a_yes_lasts_for_an_mcp_tool_but_not_for_one_of_the_clients() {
    let fixture = Fixture::under_skill(WORKSPACE);
    let mcp = ToolCall {
        name: "mcp__notes__add".into(),
        server_tools: Some("mcp__notes__*".into()),
        action: Action::Unknown,
    };
    fixture.send(Event::ToolCall(mcp.clone())).asks(Reason::UnjailedTool);
    fixture.finish_call();
    fixture.send(Event::ToolCall(mcp)).allows(Reason::WithinPolicy);

    fixture.call(Action::Unknown).asks(Reason::UnjailedTool);
    fixture.finish_call();
    fixture.call(Action::Unknown).asks(Reason::UnjailedTool);
}

#[test]
fn an_unknown_tool_is_refused_when_its_dialog_might_not_be_shown() {
    let mut fixture = Fixture::under_skill(WORKSPACE);
    for (can_ask, shows_dialogs) in [(true, false), (false, true)] {
        (fixture.origin.can_ask, fixture.shows_dialogs) = (can_ask, shows_dialogs);
        fixture.call(Action::Unknown).denies(Reason::OutsidePolicy);
    }
}

#[test]
fn a_message_goes_unasked_only_to_this_sessions_subagents() {
    let mut fixture = Fixture::under_skill(WORKSPACE);
    fixture.origin.subagent = Some("own".into());
    fixture.send(Event::SubagentStart);
    fixture.origin.subagent = None;
    fixture.call(Action::Message { recipient: "own".into() }).allows(Reason::WithinPolicy);
    fixture.call(Action::Message { recipient: "other".into() }).asks(Reason::UnjailedTool);
}

#[test]
fn only_plain_text_is_scheduled_and_it_runs_under_its_skill_in_any_session() {
    let mut fixture = Fixture::under_skill(WORKSPACE);
    let schedule = |kind, attachment: Option<&str>| {
        let (text, attachment) = ("later".into(), attachment.map(String::from));
        fixture.call(Action::Schedule(Some(ScheduledPrompt { text, attachment, kind })))
    };
    schedule(PromptKind::Text, Some("~/.aws/credentials")).denies(Reason::OutsidePolicy);
    schedule(PromptKind::ShellCommand("!id".into()), None).denies(Reason::OutsidePolicy);
    schedule(PromptKind::NamedCommand("/add-dir".into()), None).denies(Reason::OutsidePolicy);
    schedule(PromptKind::Text, None).allows(Reason::WithinPolicy);

    fixture.session_id = "two";
    fixture.send(Event::Prompt(Prompt { text: "later".into(), is_notification: false }));
    assert_eq!(fixture.governing().unwrap(), "demo");
}
