//! Creates and removes symlinks in the host's `/tmp` for a broker, which may not write there.
//!
//! The broker chooses only a name. Every symlink leads through `/proc/self/fd`, so it dangles for
//! any process but the jailed one that was given that descriptor.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use skilljail_broker::protocol::{TMP_FD, TmpSymlink};
use skilljail_core::policy::system::TMP;
use skilljail_sys::Channel;

/// Serves requests until the broker has gone, and then removes the symlinks that it left.
pub fn serve(broker: &Channel) {
    let mut created = HashSet::new();
    while let Ok(Some((request, _))) = broker.receive() {
        let is_done = match request {
            TmpSymlink::Create(name) => create(&name).then(|| created.insert(name)).is_some(),
            TmpSymlink::Remove(name) => created.remove(&name) && remove(&name),
        };
        let _ = broker.send(&is_done, &[]);
    }
    created.iter().for_each(|name| _ = remove(name));
}

fn path_and_target(name: &OsStr) -> (PathBuf, PathBuf) {
    (Path::new(TMP).join(name), Path::new(&format!("/proc/self/fd/{TMP_FD}")).join(name))
}

fn exists(name: &OsStr) -> bool {
    let (path, target) = path_and_target(name);
    path.read_link().is_ok_and(|found| found == target)
}

/// Another jail may have created the same symlink, which serves as well.
fn create(name: &OsStr) -> bool {
    let (path, target) = path_and_target(name);
    let is_one_component = Path::new(name).file_name() == Some(name);
    is_one_component && (std::os::unix::fs::symlink(target, path).is_ok() || exists(name))
}

fn remove(name: &OsStr) -> bool {
    exists(name) && std::fs::remove_file(path_and_target(name).0).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broker_can_create_only_a_symlink_directly_in_tmp_and_remove_only_that() {
        let dir = tempfile::tempdir_in(TMP).unwrap();
        let taken = dir.path().file_name().unwrap().to_str().unwrap();
        let free = format!("{taken}-symlink");
        let (broker, parent) = Channel::pair().unwrap();
        let server = std::thread::spawn(move || serve(&parent));
        let ask = |request| {
            broker.send(&request, &[]).unwrap();
            broker.receive::<bool>().unwrap().unwrap().0
        };

        assert!(ask(TmpSymlink::Create(free.clone().into())));
        assert!(exists(free.as_ref()));
        for name in [&format!("{taken}/inner"), &format!("{TMP}/{taken}/inner"), taken, "..", ""] {
            assert!(!ask(TmpSymlink::Create(name.into())), "{name}");
            assert!(!ask(TmpSymlink::Remove(name.into())), "{name}");
        }
        assert_eq!(dir.path().read_dir().unwrap().count(), 0);

        drop(broker);
        server.join().unwrap();
        assert!(Path::new(TMP).join(free).symlink_metadata().is_err());
    }
}
