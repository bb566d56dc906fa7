//! The Linux backends. They differ in who makes the namespaces, and share all that runs inside.

mod bpf;
mod bwrap;
mod family;
mod filter;
mod init;
mod keeper;
mod launcher;
mod namespaces;
mod oci;
mod relay;
mod root;
mod ruleset;
mod skeleton;

pub use launcher::{KEEPER_NAME, keep_inside};
pub use oci::config as oci_config;

pub(crate) use family::parent_and_group;

use crate::channel::Channel;
use crate::plan::Plan;

pub fn keep(plan: &Plan, orders: Channel, events: Channel) -> i32 {
    match &plan.walls.launcher {
        Some(program) => launcher::run(program, plan, &orders, &events),
        None => keeper::run(plan, orders, events),
    }
}
