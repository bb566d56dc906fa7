//! The audit log: what it proves, what it survives, what it leaves out and how it is shown.

mod content;
mod crashes;
mod page;
mod tampering;

use serde_json::Value;
use skilljail_core::host_env::{Env, HostEnv};
use skilljail_store::Store;
use skilljail_store::audit::{Audit, Event};

use crate::harness::{Ran, World};

const LOG: &str = "home/.skilljail/audit/one.jsonl";
const HEAD: &str = "home/.skilljail/audit-heads/one.json";
const KEY: &str = "home/.skilljail/audit-keys/sessions/one.json";

/// The writer that hooks and runners use.
fn writer(world: &World, session: &str) -> Audit {
    let env = Env::from([("HOME".into(), world.home.display().to_string())]);
    Store::open(&HostEnv::new(env, world.root.clone()).unwrap()).unwrap().audit(Some(session))
}

fn command(text: impl ToString) -> Event {
    Event::Command { command: text.to_string(), status: 0 }
}

/// A world whose session `one` has run `step-1` to `step-6`.
fn logged() -> World {
    let world = World::new();
    (1..=6).for_each(|n| writer(&world, "one").record("s", command(format!("step-{n}"))).unwrap());
    world
}

fn verify(world: &World) -> Ran {
    world.skilljail(&["audit", "verify"])
}

#[track_caller]
pub fn entries(world: &World, filters: &[&str]) -> Vec<Value> {
    let ran = world.skilljail(&[&["audit", "--json"], filters].concat());
    serde_json::from_value(
        serde_json::from_str::<Value>(&ran.ok().stdout).unwrap()["entries"].take(),
    )
    .unwrap()
}
