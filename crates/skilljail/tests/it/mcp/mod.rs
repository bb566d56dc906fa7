//! `skilljail mcp`: its tools, its confinement and its limits.

mod confinement;
mod limits;
mod tools;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{CANARY, World};

/// A project with sources, a note and a secret, and the approved skill `s`.
fn project(manifest: Option<&str>) -> World {
    let world = World::new();
    world.approved("s", manifest);
    world.write("project/src/main.rs", "fn main() {\n    needle();\n}\n");
    world.write("project/src/deep/notes.md", "a needle\n");
    world.write("project/top.txt", "needle on top\n");
    world.write("project/.env", &format!("needle={CANARY}\n"));
    world
}

/// The client's end of a server.
struct Peer {
    child: Child,
    answers: BufReader<ChildStdout>,
    answered: Vec<Instant>,
}

impl Peer {
    fn start(world: &World, flags: &[&str]) -> Self {
        Self::through(world.command(world.program()), flags)
    }

    fn through(mut command: Command, flags: &[&str]) -> Self {
        command.args(["mcp", "--skill", "s"]).args(flags);
        if !flags.contains(&"--max-duration") {
            // A server that hangs ends by itself, and so fails its test.
            command.args(["--max-duration", "120"]);
        }
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut peer = Self { child, answers, answered: Vec::new() };
        let client = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        assert_eq!(peer.request("initialize", hello)["result"]["serverInfo"]["name"], "skilljail");
        peer.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        peer
    }

    fn send(&mut self, line: impl ToString) {
        self.child.stdin.as_mut().unwrap().write_all((line.to_string() + "\n").as_bytes()).unwrap();
    }

    #[track_caller]
    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#));
        let mut answers = (&mut self.answers)
            .lines()
            .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        answers.find(|answer| answer["id"] == 1).expect("the server has ended")
    }

    #[track_caller]
    fn call_at_once(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let answer = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let text =
            answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}"));
        assert!(!text.contains(CANARY), "{text}");
        if answer["result"]["isError"] == true { Err(text.into()) } else { Ok(text.into()) }
    }

    /// Keeps to the rate limit.
    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        if let Some(tenth) = self.answered.iter().rev().nth(9) {
            std::thread::sleep(Duration::from_secs(1).saturating_sub(tenth.elapsed()));
        }
        let result = self.call_at_once(tool, arguments);
        self.answered.push(Instant::now());
        result
    }

    fn at(&mut self, tool: &str, path: &str) -> Result<String, String> {
        self.call(tool, json!({"path": path}))
    }

    fn write(&mut self, path: &str, content: &str) -> Result<String, String> {
        self.call("write_file", json!({"path": path, "content": content}))
    }

    /// Closes its input, and returns its exit code.
    fn end(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
fn refused(result: Result<String, String>, reason: &str) {
    assert!(
        result.as_ref().is_err_and(|text| text.contains(reason)),
        "expected {reason:?}: {result:?}"
    );
}
