//! Landlock. With a broker, a jailed process has no right to any file but to start the allowed programs.
//!
//! Everything else is done for it. So a call that the filter fails to send to the broker, such as
//! one that a newer kernel adds, is refused here.

use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    RulesetStatus, Scope, path_beneath_rules,
};
use skilljail_core::backend::Backend;
use skilljail_core::input::entries;
use skilljail_core::policy;

use crate::error::{APPLY_LANDLOCK, During, JailError};
use crate::plan::{DEVICES, Plan, Source};

/// Rights that an older kernel lacks are left out; the filter and the broker cover each of them.
const NEWEST: u32 = 9;

type Rules = Vec<(PathBuf, BitFlags<AccessFs>)>;

pub fn apply(plan: &Plan) -> Result<(), JailError> {
    match plan.walls.landlock.min(NEWEST) {
        // Its kernel has none, and is a wall of its own.
        0 if plan.walls.backend == Backend::Gvisor => Ok(()),
        version @ 1.. if restrict(plan, ABI::from(version as i32)).during(APPLY_LANDLOCK)? => {
            Ok(())
        }
        _ => Err("this kernel does not have it").during(APPLY_LANDLOCK),
    }
}

fn restrict(plan: &Plan, abi: ABI) -> Result<bool, RulesetError> {
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?;
    if !Scope::from_all(abi).is_empty() {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let mut ruleset = ruleset.create()?;
    for (path, rights) in rules(plan, abi) {
        ruleset =
            ruleset.add_rules(path_beneath_rules([path], rights & AccessFs::from_all(abi)))?;
    }
    Ok(ruleset.restrict_self()?.ruleset != RulesetStatus::NotEnforced)
}

fn rules(plan: &Plan, abi: ABI) -> Rules {
    let read = AccessFs::ReadFile | AccessFs::ReadDir;
    let write = AccessFs::from_all(abi) & !AccessFs::Execute;
    let device = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev | AccessFs::Truncate;
    // The kernel reads a program in order to start it, and asks for both rights.
    let run = AccessFs::Execute | AccessFs::ReadFile;
    let runnable = plan.programs.runnable.iter();
    let mut rules = Rules::new();

    let Some(places) = plan.places.as_ref().filter(|_| !plan.walls.broker) else {
        rules.extend(runnable.map(|place| (place.to_path_buf(), run)));
        // `TIOCGPTPEER` opens a pseudo-terminal's other end without calling `open`.
        rules.push(("/dev/pts".into(), device));
        if !plan.walls.broker {
            // The mounts show exactly what is granted.
            rules.extend([("/".into(), read), ("/dev".into(), device)]);
            let writable = plan.mounts.iter().filter(|mount| mount.writable);
            rules.extend(writable.map(|mount| (mount.at.to_path_buf(), write)));
        }
        return rules;
    };

    // With no mounts either, a folder that holds something hidden is granted entry by entry.
    let masked = plan.mounts.iter().filter(|mount| matches!(mount.source, Source::Mask { .. }));
    let hidden: Vec<&Path> = masked.map(|mount| &*mount.at).collect();
    for mount in plan.mounts.iter().filter(|mount| mount.source == Source::Host) {
        grant_around(&mut rules, &mount.at, &hidden, read);
    }
    runnable.for_each(|place| grant_around(&mut rules, place, &hidden, run));
    for (_, folder) in places.pairs() {
        let may = |access| plan.files.decide(access, folder).is_ok();
        let granted = [(policy::Access::Write, write), (policy::Access::Read, read)];
        let rights = granted.into_iter().find(|(access, _)| may(*access));
        rules.extend(rights.map(|(_, rights)| (folder.to_path_buf(), rights)));
    }
    rules.push(("/proc".into(), read));
    rules.extend(DEVICES.map(|path| (path.into(), device)));
    rules
}

/// Landlock cannot take a right away below a folder that has it.
fn grant_around(rules: &mut Rules, place: &Path, hidden: &[&Path], rights: BitFlags<AccessFs>) {
    if !hidden.iter().any(|hidden| hidden.starts_with(place) || place.starts_with(hidden)) {
        rules.push((place.into(), rights));
    } else if !hidden.iter().any(|hidden| place.starts_with(hidden)) {
        rules.extend(
            rights.contains(AccessFs::ReadDir).then(|| (place.into(), AccessFs::ReadDir.into())),
        );
        for entry in entries(place).iter().filter(|entry| !entry.is_symlink()) {
            grant_around(rules, entry, hidden, rights);
        }
    }
}
