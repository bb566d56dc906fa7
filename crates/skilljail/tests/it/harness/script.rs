//! Runs a shell script that starts the client itself, as a pipeline does.

use std::process::Command;
use std::sync::mpsc;
use std::thread;

use super::messages;
use super::model::Model;
use super::process::{Ran, run};

pub fn drive(mut script: Command, mut model: Model) -> Ran {
    let (sender, events) = mpsc::channel();
    let port = messages::serve(sender.clone(), Some);
    script.env("ANTHROPIC_BASE_URL", format!("http://127.0.0.1:{port}"));
    let running = thread::spawn(move || {
        let ran = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(&mut script)));
        sender.send(None).map(|()| ran)
    });
    while let Ok(Some((request, reply))) = events.recv() {
        let _ = reply.send(model.reply(&request));
    }
    running.join().unwrap().unwrap().unwrap()
}
