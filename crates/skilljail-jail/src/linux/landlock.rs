//! The Landlock rulesets of the monitor and of the jail. The jail's is nested inside the monitor's.
//!
//! With a broker, a jailed process has no right to any file but to execute the allowed programs;
//! the broker does everything else for it. So a syscall that the seccomp filter fails to send to
//! the broker is refused here. The broker in turn has rights only to what the plan grants.

use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    RulesetStatus, Scope, make_bitflags, path_beneath_rules,
};
use skilljail_broker::procfs::PROC_ROOT;
use skilljail_core::input::list_dir;
use skilljail_core::policy;

use crate::backend::config::BackendConfig;
use crate::error::{During, JailError, Step};
use crate::plan::{DEVICES, Plan, Source};

/// The newest ABI whose rights have been reviewed. Rights that an older kernel lacks are left out;
/// the seccomp filter and the broker cover each of them.
const NEWEST_ABI: u32 = 9;
/// ABI 1 (Linux 5.13 to 5.18) refuses every `rename` and `link` between directories, which the
/// broker must make.
const MIN_MONITOR_ABI: u32 = 2;

type Rights = BitFlags<AccessFs>;
pub type Rules = Vec<(PathBuf, Rights)>;

const READ: Rights = make_bitflags!(AccessFs::{ReadFile | ReadDir});
/// The kernel reads a program in order to start it, and asks for both rights.
const RUN: Rights = make_bitflags!(AccessFs::{Execute | ReadFile});
const DEVICE: Rights = make_bitflags!(AccessFs::{ReadFile | WriteFile | IoctlDev | Truncate});

fn write() -> Rights {
    Rights::all() & !AccessFs::Execute
}

/// Confines the process that runs the broker. It also keeps that process from reading the memory
/// of, or from ABI 6 signalling, any process but its own descendants.
///
/// `Execute` is left unrestricted, since the jail inherits these rules. Seccomp refuses the monitor's `execve`.
pub fn restrict_monitor(backend: &BackendConfig, rules: Rules) -> Result<(), JailError> {
    if !backend.broker || backend.landlock < MIN_MONITOR_ABI {
        return Ok(());
    }
    restrict_self(backend, write(), rules)
}

pub fn restrict_jail(backend: &BackendConfig, rules: Rules) -> Result<(), JailError> {
    restrict_self(backend, Rights::all(), rules)
}

fn restrict_self(backend: &BackendConfig, handled: Rights, rules: Rules) -> Result<(), JailError> {
    let abi = ABI::from(backend.landlock.min(NEWEST_ABI) as i32);
    let handled = handled & AccessFs::from_all(abi);
    let restrict = || -> Result<RulesetStatus, RulesetError> {
        let mut ruleset = Ruleset::default().handle_access(handled)?;
        if !Scope::from_all(abi).is_empty() {
            ruleset = ruleset.scope(Scope::from_all(abi))?;
        }
        let mut ruleset = ruleset.create()?;
        for (path, rights) in rules {
            ruleset = ruleset.add_rules(path_beneath_rules([path], rights & handled))?;
        }
        Ok(ruleset.restrict_self()?.ruleset)
    };
    if handled.is_empty() || restrict().during(Step::ApplyLandlock)? == RulesetStatus::NotEnforced {
        return Err(Step::ApplyLandlock.failed("this kernel does not have it"));
    }
    Ok(())
}

/// In a mount namespace whose root holds exactly what is granted.
fn granted_by_mounts(plan: &Plan) -> Rules {
    let writable = plan.mounts.iter().filter(|mount| mount.writable);
    let writable = writable.map(|mount| (mount.at.to_path_buf(), write()));
    [("/".into(), READ), ("/dev".into(), DEVICE)].into_iter().chain(writable).collect()
}

pub fn monitor_rules_with_mounts(plan: &Plan) -> Rules {
    [granted_by_mounts(plan), vec![(PROC_ROOT.into(), READ)]].concat()
}

pub fn monitor_rules_on_host(plan: &Plan) -> Rules {
    let granted = plan.mounts.iter().filter(|mount| mount.source == Source::Host);
    let granted =
        granted.map(|mount| (mount.at.to_path_buf(), if mount.writable { write() } else { READ }));
    let mut rules: Rules = granted.chain(proc_and_devices()).collect();
    if let Some(dirs) = &plan.private_dirs {
        rules.extend([&dirs.tmp, &dirs.shm, &dirs.data].map(|dir| (dir.to_path_buf(), write())));
        rules.push((dirs.provided.to_path_buf(), READ));
    }
    rules.extend(["/dev/pts", "/dev/ptmx"].map(|path| (path.into(), DEVICE)));
    // The jail may list `/dev`, and `/` under a rule for it, though neither is among the mounts.
    let is_listable =
        |dir: &&str| plan.files.rules().iter().any(|rule| **rule.path.base() == *Path::new(dir));
    rules.extend(
        ["/", "/dev"]
            .into_iter()
            .filter(is_listable)
            .map(|dir| (dir.into(), AccessFs::ReadDir.into())),
    );
    rules
}

pub fn jail_rules_with_mounts(plan: &Plan, backend: &BackendConfig) -> Rules {
    let mut rules = only_programs(plan);
    if !backend.broker {
        rules.extend(granted_by_mounts(plan));
    } else if plan.has_direct_reads {
        rules.extend([("/".into(), READ), ("/dev".into(), READ | AccessFs::IoctlDev)]);
    }
    rules
}

pub fn jail_rules_on_host(plan: &Plan, backend: &BackendConfig) -> Rules {
    if backend.broker {
        return only_programs(plan);
    }
    // With neither mounts nor a broker, a directory that holds something hidden is granted entry by entry.
    let masks = plan.mounts.iter().filter(|mount| matches!(mount.source, Source::Mask { .. }));
    let hidden: Vec<&Path> = masks.map(|mount| &*mount.at).collect();
    let mut rules = proc_and_devices();
    for (_, dir) in plan.private_dirs.iter().flat_map(|dirs| dirs.pairs()) {
        let levels = [(policy::Access::Write, write()), (policy::Access::Read, READ)];
        let granted =
            levels.into_iter().find(|(access, _)| plan.files.decide(*access, dir).is_ok());
        rules.extend(granted.map(|(_, rights)| (dir.to_path_buf(), rights)));
    }
    for mount in plan.mounts.iter().filter(|mount| mount.source == Source::Host) {
        grant_around(&mut rules, &mount.at, &hidden, READ);
    }
    for program in &plan.programs.runnable {
        grant_around(&mut rules, program, &hidden, RUN);
    }
    rules
}

fn only_programs(plan: &Plan) -> Rules {
    let programs = plan.programs.runnable.iter().map(|path| (path.to_path_buf(), RUN));
    // `TIOCGPTPEER` opens a pseudo-terminal's other end without calling `open`.
    programs.chain([("/dev/pts".into(), DEVICE)]).collect()
}

fn proc_and_devices() -> Rules {
    DEVICES.map(|path| (path.into(), DEVICE)).into_iter().chain([("/proc".into(), READ)]).collect()
}

/// Grants `path` less what is `hidden`. Landlock cannot take a right away below a directory that has it.
fn grant_around(rules: &mut Rules, path: &Path, hidden: &[&Path], rights: Rights) {
    if hidden.iter().any(|hidden| path.starts_with(hidden)) {
        return;
    }
    if !hidden.iter().any(|hidden| hidden.starts_with(path)) {
        return rules.push((path.into(), rights));
    }
    rules.extend(
        rights.contains(AccessFs::ReadDir).then(|| (path.into(), AccessFs::ReadDir.into())),
    );
    for entry in list_dir(path).iter().filter(|entry| !entry.is_symlink()) {
        grant_around(rules, entry, hidden, rights);
    }
}
