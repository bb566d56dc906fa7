//! Limits. Every payload is small and ends by itself, and is first shown to finish with no limit set.

mod backends;
mod enforcement;
mod hidepid;
mod sessions;
mod settings;

use crate::harness::World;

/// A world with the skill `s`, which has the workspace and these limits.
fn limited(limits: &str) -> World {
    let world = World::new();
    world.approved("s", Some(&format!("uses: [workspace]\nlimits: {{{limits}}}")));
    world
}
