//! The bubblewrap backend, for systems on which only that program may create namespaces.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::IntoRawFd;
use std::process::Command;

use rustix::fs::{MemfdFlags, memfd_create};

use super::container::{self, ChannelFds, MONITOR_PATH};
use crate::error::JailError;
use crate::launch::{Channels, LaunchSpec};
use crate::plan::{Plan, Source};

const FDS: ChannelFds = ChannelFds::StdinAndStdout;

/// Each namespace is named, since `--unshare-all` silently skips one that it cannot create.
#[rustfmt::skip]
const OPTIONS: [&str; 12] = [
    "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--hostname", "skilljail",
    "--cap-drop", "ALL", "--as-pid-1", "--new-session", "--die-with-parent",
];

/// Runs the launcher. Inside the namespaces, the launch continues in [`container::launch_inside`].
pub fn launch(spec: &LaunchSpec, channels: &Channels) -> Result<(), JailError> {
    container::run_launcher(spec, channels, FDS, |command| add_arguments(command, &spec.plan))
}

fn add_arguments(command: &mut Command, plan: &Plan) -> io::Result<()> {
    let (monitor, root) = (std::env::current_exe()?, plan.scratch.path("root"));
    let masks = [false, true].map(|is_dir| plan.scratch.mask(is_dir));
    let word = OsStr::new;
    let mut words: Vec<&OsStr> = OPTIONS.map(word).into();
    words.extend([word("--ro-bind"), root.as_ref(), word("/")]);
    words.extend(["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"].map(word));
    words.extend([word("--ro-bind"), monitor.as_ref(), word(MONITOR_PATH)]);
    for mount in &plan.mounts {
        let bind = word(if mount.writable { "--bind" } else { "--ro-bind" });
        match &mount.source {
            Source::Host => words.extend([bind, mount.at.as_os_str()]),
            Source::Private(dir) => words.extend([bind, dir.as_os_str()]),
            Source::Mask { is_folder } => {
                words.extend([bind, masks[usize::from(*is_folder)].as_os_str()])
            }
            Source::Memory => words.push(word("--tmpfs")),
        }
        words.push(mount.at.as_os_str());
    }
    words.extend(["--remount-ro", "/dev"].map(word));

    // The mounts can outgrow `ARG_MAX`, so bwrap reads its options from an inherited memfd.
    let mut list = File::from(memfd_create("arguments", MemfdFlags::empty())?);
    let bytes = words.iter().flat_map(|word| [word.as_encoded_bytes(), b"\0"]);
    list.write_all(&bytes.collect::<Vec<_>>().concat())?;
    list.rewind()?;
    command.arg("--args").arg(list.into_raw_fd().to_string()).args(FDS.argv());
    Ok(())
}
