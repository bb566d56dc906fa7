//! The scripted model: picks the next step, and keeps what each tool call returned.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::messages::{blocks, fresh_id, text};
use super::session::ToolResult;
use super::step::{Step, say};

pub type Script<'a> = VecDeque<Step<'a>>;

#[derive(Default)]
pub struct Model<'a> {
    /// The main conversation's steps for the current turn.
    pub turn: Script<'a>,
    /// Subagents' steps, each with the marker that selects it.
    pub agents: Vec<(String, Script<'a>)>,
    /// Whether steps that a turn leaves unplayed wait for a turn that the client starts itself.
    pub plays_every_step: bool,
    pub requests: Vec<Value>,
    calls: Vec<Call>,
}

struct Call {
    tool_use: Value,
    result: Option<ToolResult>,
}

impl<'a> Model<'a> {
    /// The content blocks that answer `request`.
    pub fn reply(&mut self, request: &Value) -> Vec<Value> {
        self.requests.push(request.clone());
        let messages = blocks(&request["messages"]);
        messages.iter().for_each(|message| self.observe(message));
        // Side requests, such as the one for a title, offer no tools and must not use up a step.
        let next = match blocks(&request["tools"]) {
            [] => None,
            _ => self.script_for(messages).pop_front(),
        };
        self.play(next.unwrap_or_else(|| say("done")))
    }

    /// Keeps the first sight of each result: the client may trim old ones from later requests.
    pub fn observe(&mut self, message: &Value) {
        for block in blocks(&message["content"]) {
            let answered = |call: &&mut Call| call.tool_use["id"] == block["tool_use_id"];
            if let Some(call) = self.calls.iter_mut().find(answered) {
                call.result.get_or_insert_with(|| ToolResult {
                    name: text(&call.tool_use["name"]),
                    input: call.tool_use["input"].clone(),
                    is_error: block["is_error"] == true,
                    output: text(&block["content"]),
                });
            }
        }
    }

    pub fn results(&self) -> Vec<ToolResult> {
        let results = self.calls.iter().map(|call| call.result.clone());
        results.flatten().collect()
    }

    /// Only the opening message counts, since a subagent's report can quote its marker later on.
    fn script_for(&mut self, messages: &[Value]) -> &mut Script<'a> {
        let prompt = text(&messages[0]["content"]);
        let mut agents = self.agents.iter_mut();
        let agent = agents.find(|(marker, _)| prompt.contains(marker));
        agent.map_or(&mut self.turn, |(_, script)| script)
    }

    fn play(&mut self, step: Step) -> Vec<Value> {
        match step {
            Step::Say(text) => vec![json!({ "type": "text", "text": text })],
            Step::Computed(choose) => self.play(choose(&self.results())),
            Step::Calls(calls) => calls.into_iter().map(|call| self.call(call)).collect(),
        }
    }

    fn call(&mut self, (name, input): (String, Value)) -> Value {
        let id = fresh_id("toolu");
        let tool_use = json!({ "type": "tool_use", "id": id, "name": name, "input": input });
        self.calls.push(Call { tool_use: tool_use.clone(), result: None });
        tool_use
    }
}
