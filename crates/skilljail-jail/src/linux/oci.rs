//! The plan as an OCI bundle, which runsc, runc and crun all run.

use std::fs;
use std::io;
use std::path::Path;
use std::process::Command;

use rustix::process::{getegid, geteuid};
use serde_json::{Value, json};
use skilljail_core::backend::Backend;

use super::KEEPER_NAME;
use super::launcher::first_descriptor;
use crate::plan::{Mount, Plan, Source};
use crate::scratch::Scratch;

/// The part of the jail's filter that the keeper can live under too.
const NEVER_NEEDED: [&str; 6] =
    ["keyctl", "add_key", "request_key", "io_uring_setup", "open_by_handle_at", "userfaultfd"];

pub fn prepare(command: &mut Command, plan: &Plan, scratch: &Scratch) -> io::Result<()> {
    let bundle = scratch.path("");
    fs::write(scratch.path("config.json"), config(plan)?.to_string())?;
    command.arg("--root").arg(scratch.path("state"));
    let runtime = Path::new(command.get_program()).file_name().unwrap_or_default().to_owned();
    // Limits are the supervisor's business, so no runtime is to make a cgroup.
    command.args(match runtime.to_str() {
        Some("runsc") => &["--rootless", "--network=none", "--ignore-cgroups", "run"][..],
        Some("crun") => {
            &["--cgroup-manager=disabled", "run", "--preserve-fds=2", "--no-new-keyring"]
        }
        _ => &["--rootless=true", "run", "--preserve-fds=2", "--no-new-keyring"],
    });
    command.arg("--bundle").arg(bundle).arg(format!("skilljail-{}", std::process::id()));
    Ok(())
}

/// The bundle's `config.json`. Init adds the rest of the filter, since only it can hand the listener on.
pub fn config(plan: &Plan) -> io::Result<Value> {
    let scratch = plan.scratch.as_ref().ok_or(io::ErrorKind::InvalidInput)?;
    let fresh = |at: &str, kind: &str, options: &[&str]| json!({"destination": at, "type": kind, "source": kind, "options": options});
    let keeper = Mount {
        at: skilljail_core::path::CanonicalPath::assume(KEEPER_NAME),
        source: Source::Private(std::env::current_exe()?),
        writable: false,
        executable: true,
    };
    let mut mounts = vec![
        fresh("/proc", "proc", &["ro", "nosuid", "noexec", "nodev"]),
        fresh("/dev", "tmpfs", &["nosuid", "noexec", "mode=755", "size=64k"]),
        fresh("/dev/pts", "devpts", &["nosuid", "noexec", "newinstance", "ptmxmode=0666"]),
    ];
    for mount in [&keeper].into_iter().chain(&plan.mounts) {
        let mut options = vec![if mount.writable { "rw" } else { "ro" }, "nosuid", "nodev"];
        options.extend((!mount.executable).then_some("noexec"));
        let (kind, source) = match &mount.source {
            Source::Host => ("bind", mount.at.to_path_buf()),
            Source::Private(folder) => ("bind", folder.clone()),
            Source::Mask { is_folder } => ("bind", scratch.mask(*is_folder)),
            Source::Memory => ("tmpfs", "tmpfs".into()),
        };
        options.extend((kind == "bind").then_some("rbind"));
        let [at, source] = [&*mount.at, &source].map(Path::to_string_lossy);
        mounts.push(json!({"destination": at, "type": kind, "source": source, "options": options}));
    }
    // runc insists on a root, so that is what the user is called in there. It has no capability.
    let as_root = |id: u32| json!([{"containerID": 0, "hostID": id, "size": 1}]);
    let none: [&str; 0] = [];
    // Rootless runsc makes a user namespace itself, in which the host's ids mean nothing.
    let maps_user = plan.walls.backend != Backend::Gvisor;
    let kinds =
        ["mount", "pid", "network", "ipc", "uts"].into_iter().chain(maps_user.then_some("user"));
    let mut linux =
        json!({"namespaces": kinds.map(|kind| json!({"type": kind})).collect::<Vec<_>>()});
    linux["seccomp"] = json!({
        "defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [{"names": NEVER_NEEDED, "action": "SCMP_ACT_ERRNO", "errnoRet": libc::ENOSYS}],
    });
    if maps_user {
        linux["uidMappings"] = as_root(geteuid().as_raw());
        linux["gidMappings"] = as_root(getegid().as_raw());
    }
    Ok(json!({
        "ociVersion": "1.0.2",
        "hostname": "skilljail",
        "root": {"path": "root", "readonly": true},
        "mounts": mounts,
        "process": {
            "args": [KEEPER_NAME, first_descriptor(plan).to_string()],
            "cwd": "/",
            "env": ["HOME=/"],
            "user": {"uid": 0, "gid": 0},
            "capabilities": {"bounding": none, "effective": none, "permitted": none, "inheritable": none, "ambient": none},
            "noNewPrivileges": true,
        },
        "linux": linux,
    }))
}
