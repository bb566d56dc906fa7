//! The OCI backend (runc or crun), and the bundle that it shares with gVisor's runsc.

use std::io;
use std::path::Path;
use std::process::Command;

use rustix::process::{getegid, geteuid};
use serde_json::{Value, json};
use skilljail_core::path::CanonicalPath;

use super::container::{self, ChannelFds, MONITOR_PATH};
use crate::error::JailError;
use crate::launch::{Channels, LaunchSpec};
use crate::plan::{Mount, Plan, Source};

/// The runtime refuses these syscalls to the monitor too. Init installs the jail's own filter, since
/// only it can hand the listener to the broker.
const NEVER_NEEDED: [&str; 6] =
    ["keyctl", "add_key", "request_key", "io_uring_setup", "open_by_handle_at", "userfaultfd"];

/// What differs between the OCI runtimes.
pub struct Runtime {
    pub fds: ChannelFds,
    /// Whether the bundle asks for a user namespace, with the user mapped to root.
    pub maps_user: bool,
}

/// runc and crun put pipes of their own in place of the standard streams.
pub const RUNC: Runtime = Runtime { fds: ChannelFds::ThreeAndFour, maps_user: true };

/// Runs the launcher. Inside the namespaces, the launch continues in [`container::launch_inside`].
pub fn launch(spec: &LaunchSpec, channels: &Channels) -> Result<(), JailError> {
    container::run_launcher(spec, channels, RUNC.fds, |command| {
        // The supervisor enforces the limits, so the runtime is to create no cgroup.
        let is_crun = Path::new(command.get_program()).ends_with("crun");
        let no_cgroup = if is_crun { "--cgroup-manager=disabled" } else { "--rootless=true" };
        RUNC.add_arguments(
            command,
            &spec.plan,
            &[no_cgroup, "run", "--preserve-fds=2", "--no-new-keyring"],
        )
    })
}

impl Runtime {
    /// Writes the bundle's `config.json`, and has `command` run it.
    pub fn add_arguments(
        &self,
        command: &mut Command,
        plan: &Plan,
        options: &[&str],
    ) -> io::Result<()> {
        std::fs::write(plan.scratch.path("config.json"), self.config(plan)?.to_string())?;
        command.arg("--root").arg(plan.scratch.path("state")).args(options);
        command
            .arg("--bundle")
            .arg(plan.scratch.path(""))
            .arg(format!("skilljail-{}", std::process::id()));
        Ok(())
    }

    pub fn config(&self, plan: &Plan) -> io::Result<Value> {
        let kinds = ["mount", "pid", "network", "ipc", "uts"]
            .into_iter()
            .chain(self.maps_user.then_some("user"));
        let mut linux = json!({
            "namespaces": kinds.map(|kind| json!({"type": kind})).collect::<Vec<_>>(),
            "seccomp": {
                "defaultAction": "SCMP_ACT_ALLOW",
                "syscalls": [{"names": NEVER_NEEDED, "action": "SCMP_ACT_ERRNO", "errnoRet": libc::ENOSYS}],
            },
        });
        if self.maps_user {
            // runc requires a mapping for root, so the user is root in there, with no capability.
            let as_root = |id: u32| json!([{"containerID": 0, "hostID": id, "size": 1}]);
            linux["uidMappings"] = as_root(geteuid().as_raw());
            linux["gidMappings"] = as_root(getegid().as_raw());
        }
        Ok(json!({
            "ociVersion": "1.0.2",
            "hostname": "skilljail",
            "root": {"path": "root", "readonly": true},
            "mounts": mounts(plan)?,
            "process": {
                "args": self.fds.argv(),
                "cwd": "/",
                "env": ["HOME=/"],
                "user": {"uid": 0, "gid": 0},
                "capabilities": {"bounding": [], "effective": [], "permitted": [], "inheritable": [], "ambient": []},
                "noNewPrivileges": true,
            },
            "linux": linux,
        }))
    }
}

fn mounts(plan: &Plan) -> io::Result<Vec<Value>> {
    let entry = |at: &str, kind: &str, source: &str, options: &[&str]| json!({"destination": at, "type": kind, "source": source, "options": options});
    let mut mounts = vec![
        entry("/proc", "proc", "proc", &["ro", "nosuid", "noexec", "nodev"]),
        entry("/dev", "tmpfs", "tmpfs", &["nosuid", "noexec", "mode=755", "size=64k"]),
        entry(
            "/dev/pts",
            "devpts",
            "devpts",
            &["nosuid", "noexec", "newinstance", "ptmxmode=0666"],
        ),
    ];
    let monitor = Mount {
        at: CanonicalPath::in_jail(MONITOR_PATH),
        source: Source::Private(std::env::current_exe()?),
        writable: false,
        executable: true,
    };
    for mount in [&monitor].into_iter().chain(&plan.mounts) {
        let mut options = vec![if mount.writable { "rw" } else { "ro" }, "nosuid", "nodev"];
        options.extend((!mount.executable).then_some("noexec"));
        let (kind, source) = match &mount.source {
            Source::Host => ("bind", mount.at.to_path_buf()),
            Source::Private(dir) => ("bind", dir.clone()),
            Source::Mask { is_folder } => ("bind", plan.scratch.mask(*is_folder)),
            Source::Memory => ("tmpfs", "tmpfs".into()),
        };
        options.extend((kind == "bind").then_some("rbind"));
        mounts.push(entry(&mount.at.to_string_lossy(), kind, &source.to_string_lossy(), &options));
    }
    Ok(mounts)
}
