//! Which places are in view, and with which rights.

use std::collections::BTreeSet;
use std::path::Path;

use skilljail_core::input::entries;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::system::{DATA, PROVIDED, SHM, TMP};
use skilljail_core::policy::{Access, Policy};

use super::{Mount, REPLACED, Source, Storage};
use crate::scratch::Scratch;
use crate::walls::Walls;

/// The host places that must be in view for a rule on `base`.
fn places_for(base: &CanonicalPath, access: Access) -> Vec<CanonicalPath> {
    let is_replaced = |path: &Path| REPLACED.iter().any(|own| path.as_os_str() == *own);
    if base.parent().is_none() {
        let real =
            entries("/").into_iter().filter(|entry| !is_replaced(entry) && !entry.is_symlink());
        return real.map(CanonicalPath::assume).collect();
    }
    // A place that is yet to be made is reached through the folder that will hold it. The broker
    // keeps the rest of that folder closed, so no placeholder is needed on the host.
    let reach = if access == Access::Write { usize::MAX } else { 1 };
    let existing = base.ancestors().take(reach).find(|path| path.exists());
    let existing = existing.filter(|path| !is_replaced(path) && !path.starts_with(PROVIDED));
    existing.map(CanonicalPath::assume).into_iter().collect()
}

pub fn of(policy: &Policy, storage: Storage, walls: &Walls, scratch: &Scratch) -> Vec<Mount> {
    let Policy { files, programs, .. } = policy;
    let (mut places, mut writable) = (BTreeSet::new(), Vec::new());
    for rule in files.rules().iter().filter(|rule| !rule.private) {
        // With no broker, a mount is all that stands between a write and the rest of its folder.
        let is_exact = || rule.path.base().exists() && !rule.path.is_glob();
        let can_confine = walls.broker || (walls.has_namespaces() && is_exact());
        let access = if can_confine { rule.access } else { Access::Read };
        let needed = places_for(rule.path.base(), access);
        writable.extend(needed.iter().filter(|_| access == Access::Write).cloned());
        places.extend(needed);
    }
    let on_host = |place: &&CanonicalPath| !files.is_private(place);
    let code: Vec<_> =
        programs.runnable.iter().chain(&programs.loadable).filter(on_host).cloned().collect();
    for place in code.iter().chain(&programs.barred) {
        if !places.contains(place) {
            places.extend(places_for(place, Access::Read));
        }
    }

    let mut mounts: Vec<Mount> = Vec::new();
    for at in places {
        let executable = at.is_within_any(&code) && !programs.barred.contains(&at);
        let mount =
            Mount { writable: at.is_within_any(&writable), executable, source: Source::Host, at };
        // A needless mount costs time, and makes a rename across it fail.
        let parent = mounts.iter().rfind(|parent| mount.at.is_within(&parent.at));
        if parent.is_none_or(|parent| {
            (parent.writable, parent.executable) != (mount.writable, mount.executable)
        }) {
            mounts.push(mount);
        }
    }

    if let Some((at, copy)) = storage.skill_copy {
        mounts.retain(|mount| !mount.at.is_within(&at));
        let executable = code.iter().any(|place| at.is_within(place) || place.is_within(&at));
        mounts.push(Mount { at, source: Source::Private(copy), writable: true, executable });
    }
    for at in files.host_in_tmp() {
        let taken = mounts.iter().any(|mount| mount.at == *at)
            || policy.links.iter().any(|link| link.at == **at);
        mounts.extend((!taken).then(|| Mount {
            at: at.clone(),
            source: Source::Memory,
            writable: false,
            executable: false,
        }));
    }
    for (at, folder) in [(TMP, storage.tmp), (DATA, storage.data), (SHM, None)] {
        let at = CanonicalPath::assume(at);
        let inside = |place: &CanonicalPath| place.is_within(&at) && files.is_private(place);
        let used = files.rules().iter().any(|rule| rule.private && inside(rule.path.base()));
        if used || *at == *Path::new(TMP) {
            let source = folder.map_or(Source::Memory, Source::Private);
            mounts.push(Mount {
                executable: programs.runnable.iter().any(inside),
                at,
                source,
                writable: true,
            });
        }
    }
    if walls.launcher.is_some() {
        // A launcher cannot make links in a file system that it has only just mounted.
        let in_memory =
            |mount: &&mut Mount| mount.source == Source::Memory && *mount.at != *Path::new(SHM);
        for (index, mount) in mounts.iter_mut().filter(in_memory).enumerate() {
            mount.source = Source::Private(scratch.path(&format!("memory-{index}")));
        }
    }
    mounts.sort_by(|a, b| a.at.cmp(&b.at));
    mounts
}
