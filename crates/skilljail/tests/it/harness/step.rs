//! What a test tells the model to do.

use serde_json::{Value, json};

use super::session::ToolResult;

/// One message from the model.
pub enum Step<'a> {
    Calls(Vec<(String, Value)>),
    Say(String),
    Computed(Box<Compute<'a>>),
}

type Compute<'a> = dyn FnOnce(&[ToolResult]) -> Step<'static> + 'a;

pub fn tool(name: &str, input: Value) -> Step<'static> {
    Step::Calls(vec![(name.to_owned(), input)])
}

pub fn bash(command: &str) -> Step<'static> {
    tool("Bash", json!({ "command": command }))
}

pub fn skill(name: &str) -> Step<'static> {
    tool("Skill", json!({ "skill": name }))
}

/// Ends the turn. A script that runs out says "done".
pub fn say(text: &str) -> Step<'static> {
    Step::Say(text.to_owned())
}

/// Several tool calls in one message.
pub fn together<'a>(steps: impl IntoIterator<Item = Step<'a>>) -> Step<'static> {
    let calls = steps.into_iter().flat_map(|step| match step {
        Step::Calls(calls) => calls,
        _ => panic!("`together` takes only tool calls"),
    });
    Step::Calls(calls.collect())
}

/// A step chosen from the results so far. The closure runs on the test's thread while the client
/// waits for the model, so it may also assert, or act on the host between two calls.
pub fn computed<'a>(choose: impl FnOnce(&[ToolResult]) -> Step<'static> + 'a) -> Step<'a> {
    Step::Computed(Box::new(choose))
}
