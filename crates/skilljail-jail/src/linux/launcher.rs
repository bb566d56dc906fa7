//! Backends in which another program makes the namespaces, and then starts this one inside them.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::Stdio;

use skilljail_core::backend::Backend;
use skilljail_core::text::printable;

use super::briefing::Briefing;
use super::{bwrap, keeper, oci, skeleton};
use crate::channel::Channel;
use crate::error::{During, JailError};
use crate::handle::detach;
use crate::plan::Plan;
use crate::sys;

/// A program that is started under this name must call [`keep_inside`].
pub const KEEPER_NAME: &str = "/run/skilljail/keeper";

pub fn run(program: &Path, plan: &Plan, orders: &Channel, events: &Channel) -> i32 {
    launch(program, plan, orders, events).map_or_else(|error| error.report(events), |()| 0)
}

fn launch(
    program: &Path,
    plan: &Plan,
    orders: &Channel,
    events: &Channel,
) -> Result<(), JailError> {
    let step = format!("start {}", printable(program.display()));
    let scratch = plan.scratch.as_ref().ok_or("the plan has no folder").during(&step)?;
    let (root, log) = (scratch.path("root"), scratch.path("log"));
    skeleton::build(plan, &root).during("fill the jail's root")?;
    let mut command = std::process::Command::new(program);
    match plan.walls.backend {
        Backend::Bwrap => bwrap::prepare(&mut command, plan, scratch),
        _ => oci::prepare(&mut command, plan, scratch),
    }
    .during(&step)?;
    let status = (|| {
        command.env_clear().current_dir("/").stderr(File::create(&log)?);
        let [orders, events] = [orders, events].map(|channel| channel.as_fd().try_clone_to_owned());
        if first_descriptor(plan) == 0 {
            command.stdin(orders?).stdout(events?);
        } else {
            sys::pass_on_as_3_and_4(command.stdin(Stdio::null()), [orders?, events?]);
        }
        command.status()
    })();
    if status.during(&step)?.success() {
        return Ok(());
    }
    let log = fs::read_to_string(log).unwrap_or_default();
    let cause = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it failed");
    Err(printable(cause)).during(step)
}

/// The orders come in on this descriptor, and the events go out on the next.
pub(super) fn first_descriptor(plan: &Plan) -> i32 {
    // runc puts pipes of its own in place of the standard streams, and runsc passes nothing else.
    if plan.walls.backend == Backend::Oci { 3 } else { 0 }
}

/// The keeper behind a launcher. Its one argument is the first of its two descriptors.
pub fn keep_inside(first: &str) -> io::Result<i32> {
    let first: i32 = first.parse().map_err(io::Error::other)?;
    let [orders, events] = sys::adopt_sockets([first, first + 1])?.map(Channel::from);
    let (plan, _) = orders.receive::<Plan>()?.ok_or(io::ErrorKind::UnexpectedEof)?;
    detach(&orders, &events)?;
    Ok(keeper::run(Briefing::Inherited(&plan), orders, events))
}
