//! Shell scripts that come first on a jail's `PATH`, for the programs that no environment variable
//! can adapt to a jail with no mounts.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use skilljail_core::keys::{KeyService, SSH_CONFIG};
use skilljail_core::path::CanonicalPath;
use skilljail_core::programs::Programs;
use skilljail_core::text::shell_quote;

use super::tunnel;
use crate::plan::Plan;

const MKTEMP: &str = include_str!("mktemp.sh");
/// These read the jail's ssh config only if they are given it with `-F`.
const SSH_PROGRAMS: [&str; 3] = ["ssh", "scp", "sftp"];

fn may_run(programs: &Programs, path: impl AsRef<Path>) -> bool {
    CanonicalPath::resolve(path.as_ref()).is_ok_and(|real| programs.may_run(&real))
}

/// Whether the jail may run the shell that every wrapper needs.
pub fn can_run(programs: &Programs) -> bool {
    may_run(programs, "/bin/sh")
}

pub fn directory(plan: &Plan) -> Option<CanonicalPath> {
    let private_dirs = plan.private_dirs.as_ref().filter(|_| can_run(&plan.programs))?;
    Some(private_dirs.provided.child("bin"))
}

fn ssh_config(plan: &Plan) -> Option<CanonicalPath> {
    let has_agent = plan.key_sockets.contains(&KeyService::SshAgent);
    plan.private_dirs.as_ref().filter(|_| has_agent)?.real_path(SSH_CONFIG.as_ref())
}

/// The wrapper to start in place of `program`, if that is ssh or one of its companions.
pub fn of_ssh_program(plan: &Plan, program: &Path) -> Option<PathBuf> {
    let is_it = |name: &&str| plan.programs.find(name).is_some_and(|found| found == program);
    let name = ssh_config(plan).and_then(|_| SSH_PROGRAMS.into_iter().find(is_it))?;
    Some(directory(plan)?.join(name))
}

/// `own_program` is SkillJail, which ssh runs in order to reach a host through the proxy.
pub fn write(plan: &Plan, own_program: &Path) -> io::Result<()> {
    let Some(directory) = directory(plan) else { return Ok(()) };
    fs::create_dir_all(&directory)?;
    let write = |name: &str, script: &str| {
        fs::write(directory.join(name), script)?;
        fs::set_permissions(directory.join(name), fs::Permissions::from_mode(0o700))
    };
    if may_run(&plan.programs, "/usr/bin/mktemp") {
        write("mktemp", MKTEMP)?;
    }
    let Some(config) = ssh_config(plan).filter(|config| config.exists()) else { return Ok(()) };
    let quoted = |path: &Path| shell_quote(&path.to_string_lossy());
    // This comes last, so that the user's `ProxyJump` for a host wins over it.
    let command = format!("{} {}", quoted(own_program).replace('%', "%%"), tunnel::VERB);
    let mut file = fs::File::options().append(true).open(&config)?;
    writeln!(file, "Host *\nProxyCommand {command} '%h' %p")?;
    for name in SSH_PROGRAMS {
        let Some(real) = plan.programs.find(name) else { continue };
        // ssh runs a `ProxyCommand` with `$SHELL`.
        let start = format!("SHELL=/bin/sh exec {} -F {}", quoted(&real), quoted(&config));
        write(name, &format!("#!/bin/sh\n{start} \"$@\"\n"))?;
    }
    Ok(())
}
