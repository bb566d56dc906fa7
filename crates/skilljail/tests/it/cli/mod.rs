//! The command line: its exit codes, its messages and what it stores.

mod in_a_jail;
mod locks;
mod manifests;
mod profiles;
mod reports;
mod spelling;
mod summaries;

use serde_json::Value;

use crate::harness::World;

#[track_caller]
fn json(world: &World, arguments: &[&str]) -> Value {
    serde_json::from_str(&world.skilljail(&[arguments, &["--json"]].concat()).ok().stdout).unwrap()
}
