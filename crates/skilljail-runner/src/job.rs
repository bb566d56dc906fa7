//! A command as its caller describes it, and the checks that it passes before it enters a jail.

use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{FileType, fstat};
use serde::{Deserialize, Serialize};
use skilljail_core::host_env::Env;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, Policy, Refusal};
use skilljail_core::text::printable;
use skilljail_jail::{Attempt, Refused};

use crate::explain::Explainer;

/// A command as it would run outside a jail.
#[derive(Serialize, Deserialize)]
pub struct Job {
    /// `argv`, from the program's name on.
    pub arguments: Vec<OsString>,
    /// The caller's whole environment. The policy chooses what enters the jail.
    pub env: Env,
    pub cwd: OsString,
    /// How the audit log shows the command.
    pub label: String,
}

impl Job {
    /// Finds the program on the jail's `PATH`. The kernel would refuse one that is not allowed, but
    /// could not say why, so that is checked here too.
    pub(crate) fn find_program(&self, policy: &Policy, explainer: &Explainer) -> Result<PathBuf> {
        let name = Path::new(self.arguments.first().context("no program was given")?);
        let shown = printable(name.display());
        let program = if name.as_os_str().as_encoded_bytes().contains(&b'/') {
            Path::new(&self.cwd).join(name)
        } else {
            let found = policy.programs.find(&name.to_string_lossy());
            found.with_context(|| format!("`{shown}` is not installed, or not on PATH"))?
        };
        let real = CanonicalPath::resolve(&program)?;
        if real.exists() && !policy.files.is_private(&real) && !policy.programs.may_run(&real) {
            let (attempt, why) = (Attempt::Run(real.to_path_buf()), (&Refusal::NotGranted).into());
            explainer.report(&Refused { attempt, why, named: true });
            bail!("`{shown}` was not started");
        }
        Ok(program)
    }

    /// The caller's working directory, or the project if the jail cannot see that.
    pub(crate) fn visible_cwd(&self, policy: &Policy) -> OsString {
        let files = &policy.files;
        let is_visible = CanonicalPath::resolve(Path::new(&self.cwd))
            .is_ok_and(|cwd| files.decide(Access::Read, &cwd).is_ok() && !files.is_private(&cwd));
        if is_visible { self.cwd.clone() } else { files.project().as_os_str().into() }
    }
}

/// A directory's file descriptor would let `openat` reach outside the jail's mounts.
pub fn check_streams(streams: &[BorrowedFd]) -> Result<()> {
    let is_directory =
        |stream| fstat(stream).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir());
    ensure!(
        !streams.iter().any(is_directory),
        "a standard stream is a folder; redirect it from a file"
    );
    Ok(())
}
