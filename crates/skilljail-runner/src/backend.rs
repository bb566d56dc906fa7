//! Chooses how jails are built here: the strongest way that passes a test, found once and remembered.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use skilljail_core::backend::Backend;
use skilljail_core::machine::Machine;
use skilljail_core::path::name_matches;
use skilljail_core::skill::Skill;
use skilljail_core::text::listed;
use skilljail_jail::Walls;
use skilljail_store::Store;
use skilljail_store::config::Config;

use super::self_test;

const CACHE: &str = "backends";

#[derive(Default, Serialize, Deserialize)]
struct Known {
    machine: String,
    /// By the backends that were asked for.
    walls: BTreeMap<String, Walls>,
}

/// What the command line asks for, over the user's config.
#[derive(Clone, Copy, Default)]
pub struct BackendOptions {
    pub backend: Option<Backend>,
    pub strict: bool,
}

pub struct Choice {
    pub walls: Walls,
    /// Said once, when the choice is made, if it falls short.
    pub note: Option<String>,
}

pub struct Probe {
    /// Stronger ways that did not work, each with the reason.
    pub failures: Vec<(String, anyhow::Error)>,
    pub walls: Option<Walls>,
}

/// The backends that may serve `skill`, the preferred first.
pub fn wanted(config: &Config, skill: Option<&Skill>, flag: Option<Backend>) -> Vec<Backend> {
    let names = |pattern: &String| skill.is_some_and(|skill| name_matches(pattern, &skill.name));
    match (flag, config.jail.backend) {
        (Some(backend), _) => vec![backend],
        (_, set)
            if config.jail.outer_wall.iter().any(names)
                && !set.is_some_and(Backend::is_outer_wall) =>
        {
            Walls::OUTER.into()
        }
        (_, Some(backend)) => vec![backend],
        _ => Walls::DEFAULT.into(),
    }
}

/// Must be called before this process has started a thread, since it may fork a test jail.
pub fn choose(
    store: Store,
    config: &Config,
    skill: &Skill,
    options: BackendOptions,
) -> Result<Choice> {
    let backends = wanted(config, Some(skill), options.backend);
    let known = remembered(store, config, &backends);
    let is_new = known.is_none();
    let walls = match known {
        Some(walls) => walls,
        None => {
            let Probe { failures, walls } = probe(store, config, &backends);
            let reasons = failures.iter().map(|(name, error)| format!("{name}: {error:#}"));
            let Some(walls) = walls else {
                bail!(
                    "no jail can be built here, so nothing runs. {}",
                    reasons.collect::<Vec<_>>().join(". ")
                )
            };
            walls
        }
    };
    let enforcement = walls.enforcement();
    let losses: Vec<_> = enforcement.lacks.iter().map(|lack| lack.loss()).collect();
    if (options.strict || config.strict) && !losses.is_empty() {
        bail!(
            "strict mode refuses the jail that this machine has ({walls}), in which {}. `skilljail doctor` says how to get a stronger one.",
            losses.join("; ")
        );
    }
    let was_asked_for = backends.len() == 1 && walls.broker == Walls::ideal(walls.backend).broker;
    let note = (is_new && !was_asked_for && !losses.is_empty()).then(|| {
        format!("skilljail: the jail on this machine is {walls}. `skilljail doctor` says what that does not enforce.")
    });
    Ok(Choice { walls, note })
}

/// Tries each way in turn, and remembers the first that holds.
pub fn probe(store: Store, config: &Config, backends: &[Backend]) -> Probe {
    skilljail_jail::remove_abandoned(store.machine);
    let cap = config.jail.landlock_abi.map_or(u32::MAX, Into::into);
    let candidates = Walls::candidates(backends, cap);
    let mut probe = Probe { failures: Vec::new(), walls: None };
    for walls in &candidates {
        match self_test::run(store.machine, walls) {
            Ok(()) => {
                probe.walls = Some(walls.clone());
                break;
            }
            Err(error)
                if probe.failures.iter().any(|(_, seen)| seen.to_string() == error.to_string()) => {
            }
            Err(error) => probe.failures.push((walls.to_string(), error)),
        }
    }
    for backend in backends.iter().filter(|_| candidates.is_empty()) {
        let programs = listed(Walls::launchers_of(*backend), 2).replace(", ", " or ");
        probe.failures.push((backend.to_string(), anyhow::anyhow!("install {programs}")));
    }
    let mut known = recall(store);
    known.walls.remove(&key(config, backends));
    known.walls.extend(probe.walls.clone().map(|walls| (key(config, backends), walls)));
    store.cache(CACHE, Some(&known));
    probe
}

/// For when a jail that once held can no longer be built. The next is then chosen afresh.
pub fn forget(store: Store) {
    store.cache(CACHE, None::<&Known>);
}

fn remembered(store: Store, config: &Config, backends: &[Backend]) -> Option<Walls> {
    recall(store).walls.remove(&key(config, backends))
}

fn key(config: &Config, backends: &[Backend]) -> String {
    format!("{backends:?} {:?}", config.jail.landlock_abi)
}

fn recall(store: Store) -> Known {
    let machine = fingerprint(store.machine);
    let known = store.cached::<Known>(CACHE).filter(|known| known.machine == machine);
    known.unwrap_or(Known { machine, ..Known::default() })
}

/// Changes with SkillJail's own build, with each boot, and inside a container that shares the home.
fn fingerprint(machine: &Machine) -> String {
    let built = machine.install.join("skilljail").metadata().and_then(|file| file.modified());
    let system = rustix::system::uname();
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id");
    let users = fs::read_link("/proc/self/ns/user");
    #[cfg(target_os = "linux")]
    let users = (users.ok(), rustix::thread::secure_computing_mode());
    format!("{:?}", (built.ok(), system.version(), boot.ok(), users))
}
