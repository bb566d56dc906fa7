//! Each preset lets its tool work, beside `workspace` and with narrow rules, and opens no more.

mod accounts;
mod advice;
mod authoring;
mod hosted;
mod packages;
mod registry;
mod rendering;
mod toolchains;

use crate::harness::{Ran, World};
use crate::session::script::agreeing;

const SKILL: &str = "tool";

/// The rest of the manifest in which a preset is tested.
#[derive(Clone, Copy)]
enum Base {
    Workspace,
    /// The project and a shell, and no program but the preset's own.
    Narrow,
}

impl Base {
    const BOTH: [Self; 2] = [Self::Workspace, Self::Narrow];

    fn manifest(self, preset: &str) -> String {
        match self {
            Self::Workspace => format!("uses: [workspace, {preset}]\n"),
            Self::Narrow => {
                format!("uses: [{preset}]\nfs: {{write: [$WORKSPACE]}}\nexec: {{shell: true}}\n")
            }
        }
    }
}

/// Runs a script that must succeed with nothing refused.
#[track_caller]
fn works(world: &World, script: &str) -> Ran {
    let ran = world.jailed(SKILL, script);
    ran.ok().never_says("skilljail:");
    ran
}

/// Every entry of the home directory but SkillJail's state, with its size and time of change.
fn home_listing(world: &World) -> String {
    let list = r"find ~ -mindepth 1 -name .skilljail -prune -o -printf '%p %s %C@\n' | sort";
    world.sh(list).ok().stdout.clone()
}
