//! Permissions that follow the project: its profile, requests, servers, variables and ways out.

mod authoring;
mod day;
mod dotenv;
mod profile;
mod requests;
mod servers;
mod updates;
mod variables;
mod ways_out;

use std::path::Path;

use crate::harness::{Ran, Session, World, binary, run};
use crate::session::script::agreeing;

/// Runs `skilljail` in `directory`, which is relative to the world's root.
fn skilljail_in(world: &World, directory: impl AsRef<Path>, arguments: &[&str]) -> Ran {
    run(world.command(binary("skilljail")).args(arguments).current_dir(world.root.join(directory)))
}

/// Requests the page at `port` from the host, as the user's browser would.
fn browse(world: &World, port: u16) -> Ran {
    world.sh(&format!("curl -sS http://localhost:{port}/"))
}

#[track_caller]
fn assert_dialogs(session: &Session, expected: &[&str]) {
    assert_eq!(session.dialogs.len(), expected.len(), "{:#?}", session.dialogs);
    for (dialog, text) in session.dialogs.iter().zip(expected) {
        assert!(dialog.reason.contains(text), "expected {text:?} in {dialog:#?}");
    }
}
