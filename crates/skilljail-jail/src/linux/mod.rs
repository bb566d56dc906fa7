//! The Linux backends. They differ in who makes the namespaces, and share all that runs inside.

mod bpf;
mod briefing;
mod bwrap;
mod cores;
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

pub(crate) use cores::{Cores, side_by_side};
pub(crate) use family::parent_and_group;

use rustix::process::{Pid, WaitOptions, waitpid};

use crate::channel::Channel;
use crate::plan::Plan;
use crate::sys::{self, Fork};
use crate::walls::Walls;
use briefing::Briefing;

/// A native keeper whose plan is yet to come.
pub fn keep_ahead(walls: &Walls, cores: Cores, orders: Channel, events: Channel) -> i32 {
    keeper::run(Briefing::Awaited(walls, cores), orders, events)
}

pub fn keep(plan: &Plan, orders: Channel, events: Channel) -> i32 {
    let briefing = Briefing::Inherited(plan);
    match &plan.walls.launcher {
        Some(program) => launcher::run(program, plan, &orders, &events),
        None if plan.walls.is_native() => keeper::run(briefing, orders, events),
        None => {
            // No namespace ends with this keeper, so if it fails, its parent ends the jail.
            let _ = rustix::process::set_child_subreaper(Some(Pid::INIT));
            if let Ok(keeper) =
                sys::fork(Fork::Plain, move || keeper::run(briefing, orders, events))
            {
                let _ = rustix::io::retry_on_intr(|| waitpid(Some(keeper), WaitOptions::empty()));
                family::kill_descendants();
            }
            0
        }
    }
}
