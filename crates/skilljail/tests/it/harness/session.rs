//! The record of one run of the client: tool results, model requests, dialogs and replies.

use std::fmt;

use serde_json::Value;

#[derive(Default)]
pub struct Session {
    pub id: String,
    /// Every tool call that came back, subagents' too, in the order the model made them.
    pub results: Vec<ToolResult>,
    /// The body of every request to the model.
    pub requests: Vec<Value>,
    pub dialogs: Vec<Dialog>,
    /// What the user was shown at the end of each turn.
    pub replies: Vec<String>,
    /// The client's stream-json output.
    pub stdout: String,
    pub stderr: String,
}

impl Session {
    /// Whether `text` was anywhere in a request to the model.
    pub fn told_model(&self, text: &str) -> bool {
        self.requests.iter().any(|request| holds(request, text))
    }
}

impl fmt::Display for Session {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for result in &self.results {
            writeln!(f, "{result}")?;
        }
        writeln!(f, "--- dialogs\n{:#?}", self.dialogs)?;
        writeln!(f, "--- replies\n{:#?}", self.replies)?;
        writeln!(f, "--- stderr\n{}", self.stderr)
    }
}

/// Searches the strings themselves, as their JSON form escapes quotes and newlines.
fn holds(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => string.contains(text),
        Value::Array(items) => items.iter().any(|item| holds(item, text)),
        Value::Object(fields) => fields.values().any(|field| holds(field, text)),
        _ => false,
    }
}

/// A question that the client put to the user.
#[derive(Clone, Debug)]
pub struct Dialog {
    pub tool: String,
    /// The input as it would run, after any rewrite by a hook.
    pub input: Value,
    /// Why the client asks: a hook's own words when a hook asked. Empty if it gives no reason.
    pub reason: String,
}

#[derive(Clone, Debug)]
pub struct ToolResult {
    pub name: String,
    /// The input as the model sent it.
    pub input: Value,
    pub is_error: bool,
    pub output: String,
}

impl ToolResult {
    #[track_caller]
    pub fn ok(&self) -> &Self {
        self.expect(!self.is_error, "success")
    }

    #[track_caller]
    pub fn fails(&self) -> &Self {
        self.expect(self.is_error, "a failure")
    }

    /// For Bash, which names the exit code in the first line of a failure.
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        if code == 0 {
            return self.ok();
        }
        let line = format!("Exit code {code}");
        self.fails().expect(self.output.lines().next() == Some(&line), &line)
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        self.expect(self.output.contains(text), &format!("{text:?}"))
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        self.expect(!self.output.contains(text), &format!("no {text:?}"))
    }

    #[track_caller]
    fn expect(&self, met: bool, what: &str) -> &Self {
        assert!(met, "expected {what}\n{self}");
        self
    }
}

impl fmt::Display for ToolResult {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ending = if self.is_error { "failed" } else { "succeeded" };
        writeln!(f, "--- {} {} {ending}", self.name, self.input)?;
        f.write_str(&self.output)
    }
}
