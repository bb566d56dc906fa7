//! Holds a conversation with the client over stream-json, as both its user and its model.
//!
//! Everything the client does arrives as an event on the test's own thread. So a test's closures
//! can borrow from it, and their panics fail it.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread;

use serde_json::{Value, json};

use super::messages::{self, Question, text};
use super::model::{Model, Script};
use super::process::{DEADLINE, Running};
use super::session::{Dialog, Session};

pub type User<'a> = dyn FnMut(&Dialog) -> bool + 'a;

enum Event {
    ModelAsked(Question),
    Printed(String),
    Closed,
}

struct Conversation<'a> {
    stdin: Option<ChildStdin>,
    model: Model<'a>,
    turns: VecDeque<(String, Script<'a>)>,
    user: Option<Box<User<'a>>>,
    reply_flag: Option<PathBuf>,
    session: Session,
}

#[track_caller]
pub fn drive<'a>(
    mut command: Command,
    model: Model<'a>,
    turns: VecDeque<(String, Script<'a>)>,
    user: Option<Box<User<'a>>>,
    reply_flag: Option<PathBuf>,
) -> Session {
    let (sender, events) = mpsc::channel();
    let port = messages::serve(sender.clone(), Event::ModelAsked);
    command
        .args(["--print", "--verbose"])
        .args(["--input-format=stream-json", "--output-format=stream-json"])
        .env("ANTHROPIC_BASE_URL", format!("http://127.0.0.1:{port}"))
        .env("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1")
        .stdin(Stdio::piped());
    let mut client = Running::start(&mut command, DEADLINE);
    let (stdin, stdout) = client.pipes();
    thread::spawn(move || forward(stdout, &sender));

    let session = Session::default();
    let mut conversation =
        Conversation { stdin: Some(stdin), model, turns, user, reply_flag, session };
    conversation.next_turn();
    while !client.time_left().is_zero() {
        match events.recv_timeout(client.time_left()) {
            Ok(Event::ModelAsked((request, reply))) => {
                let _ = reply.send(conversation.model.reply(&request));
            }
            Ok(Event::Printed(line)) => conversation.handle_message(&line),
            Ok(Event::Closed) => break,
            Err(_) => eprintln!("the client hung after:\n{}", conversation.session.stdout),
        }
    }

    let ran = client.finish();
    let finished = conversation.stdin.is_none();
    let session = Session {
        results: conversation.model.results(),
        requests: conversation.model.requests,
        stderr: ran.stderr.clone(),
        ..conversation.session
    };
    assert!(finished, "the client left early\n{ran}{}", session.stdout);
    // The test runner shows this if the test goes on to fail.
    println!("{session}");
    session
}

impl Conversation<'_> {
    fn handle_message(&mut self, line: &str) {
        self.session.stdout += &format!("{line}\n");
        let message: Value = serde_json::from_str(line).unwrap_or_default();
        if let Some(id) = message["session_id"].as_str() {
            id.clone_into(&mut self.session.id);
        }
        match message["type"].as_str() {
            // When a hook stops the turn, the last results never reach the model.
            Some("user") => self.model.observe(&message["message"]),
            Some("control_request") => self.answer(&message),
            Some("result") => {
                self.session.replies.push(text(&message["result"]));
                if let Some(flag) = self.reply_flag.take() {
                    std::fs::write(flag, "").unwrap();
                }
            }
            // A result is too early: background agents go on working, and asking, after it.
            Some("system") if message["state"] == "idle" => self.next_turn(),
            _ => {}
        }
    }

    fn next_turn(&mut self) {
        if self.model.plays_every_step && !self.model.turn.is_empty() {
            return;
        }
        let Some((prompt, script)) = self.turns.pop_front() else {
            // The client exits at the end of its input.
            self.stdin = None;
            return;
        };
        self.model.turn = script;
        self.send(json!({ "type": "user", "message": { "role": "user", "content": prompt } }));
    }

    fn answer(&mut self, message: &Value) {
        let request = &message["request"];
        assert_eq!(request["subtype"], "can_use_tool", "in {message}");
        let dialog = Dialog {
            tool: text(&request["tool_name"]),
            input: request["input"].clone(),
            reason: text(&request["decision_reason"]),
        };
        let verdict = if self.user.as_mut().is_some_and(|user| user(&dialog)) {
            json!({ "behavior": "allow", "updatedInput": dialog.input })
        } else {
            json!({ "behavior": "deny", "message": "The user said no." })
        };
        self.session.dialogs.push(dialog);
        let id = &message["request_id"];
        let response = json!({ "subtype": "success", "request_id": id, "response": verdict });
        self.send(json!({ "type": "control_response", "response": response }));
    }

    fn send(&mut self, message: Value) {
        // If the client has died, `drive` reports that, with its stderr.
        if let Some(stdin) = &mut self.stdin {
            let _ = stdin.write_all(format!("{message}\n").as_bytes());
        }
    }
}

fn forward(stdout: ChildStdout, events: &Sender<Event>) {
    for line in BufReader::new(stdout).lines().map_while(Result::ok) {
        let _ = events.send(Event::Printed(line));
    }
    let _ = events.send(Event::Closed);
}
