//! The plan as bubblewrap's arguments, for systems on which only that program may make namespaces.

use std::ffi::OsStr;
use std::io::{self, Seek, Write};
use std::os::fd::IntoRawFd;
use std::process::Command;

use rustix::fs::{MemfdFlags, memfd_create};

use super::KEEPER_NAME;
use super::launcher::first_descriptor;
use crate::plan::{Plan, Source};
use crate::scratch::Scratch;

/// Unlike `--unshare-all`, none of these is dropped in silence where it cannot be had.
#[rustfmt::skip]
const OPTIONS: [&str; 12] = [
    "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--hostname", "skilljail",
    "--cap-drop", "ALL", "--as-pid-1", "--new-session", "--die-with-parent",
];

pub fn prepare(command: &mut Command, plan: &Plan, scratch: &Scratch) -> io::Result<()> {
    let (keeper, root) = (std::env::current_exe()?, scratch.path("root"));
    let masks = [false, true].map(|is_folder| scratch.mask(is_folder));
    let word = OsStr::new;
    let mut words: Vec<&OsStr> = OPTIONS.map(word).into();
    words.extend([word("--ro-bind"), root.as_ref(), word("/")]);
    words.extend(["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"].map(word));
    words.extend([word("--ro-bind"), keeper.as_ref(), word(KEEPER_NAME)]);
    for mount in &plan.mounts {
        let bind = word(if mount.writable { "--bind" } else { "--ro-bind" });
        match &mount.source {
            Source::Host => words.extend([bind, mount.at.as_os_str()]),
            Source::Private(folder) => words.extend([bind, folder.as_os_str()]),
            Source::Mask { is_folder } => {
                words.extend([bind, masks[usize::from(*is_folder)].as_os_str()])
            }
            Source::Memory => words.push(word("--tmpfs")),
        }
        words.push(mount.at.as_os_str());
    }
    words.extend(["--remount-ro", "/dev"].map(word));

    // A command line has a limit, and the list of mounts has a far higher one.
    let mut list = std::fs::File::from(memfd_create("arguments", MemfdFlags::empty())?);
    let bytes = words.iter().flat_map(|word| [word.as_encoded_bytes(), b"\0"]);
    list.write_all(&bytes.collect::<Vec<_>>().concat())?;
    list.rewind()?;
    command.arg("--args").arg(list.into_raw_fd().to_string());
    command.args([KEEPER_NAME, &first_descriptor(plan).to_string()]);
    Ok(())
}
