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

use rustix::process::{Pid, WaitOptions, waitpid};

use crate::channel::Channel;
use crate::plan::Plan;
use crate::sys::{self, Fork};

pub fn keep(plan: &Plan, orders: Channel, events: Channel) -> i32 {
    match &plan.walls.launcher {
        Some(program) => launcher::run(program, plan, &orders, &events),
        None if plan.walls.is_native() => keeper::run(plan, orders, events),
        None => {
            // No namespace ends with this keeper, so if it fails, its parent ends the jail.
            let _ = rustix::process::set_child_subreaper(Some(Pid::INIT));
            if let Ok(keeper) = sys::fork(Fork::Plain, move || keeper::run(plan, orders, events)) {
                let _ = rustix::io::retry_on_intr(|| waitpid(Some(keeper), WaitOptions::empty()));
                family::kill_descendants();
            }
            0
        }
    }
}
