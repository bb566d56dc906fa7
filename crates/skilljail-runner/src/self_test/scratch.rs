//! A scratch project, and a jail in it that runs shell scripts as a session would.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use skilljail_core::authorize::{ApprovedPolicy, Evidence, HelperJail, authorize};
use skilljail_core::client::Catalog;
use skilljail_core::host_env::{Env, HostEnv};
use skilljail_core::input::read_prefix;
use skilljail_core::policy::Scope;
use skilljail_core::workspace::Workspace;
use skilljail_jail::{Attempt, BackendConfig, Command};
use tempfile::TempDir;

use crate::helper_jail::RunningJail;

/// Long enough for an emulated processor.
pub const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: u64 = 2048;

pub struct Scratch {
    root: TempDir,
    pub project: PathBuf,
}

pub struct TestJail<'a> {
    scratch: &'a Scratch,
    jail: RunningJail,
    pub policy: ApprovedPolicy,
    env: Env,
}

pub enum End {
    Exited(i32),
    TimedOut,
    /// The script did not start, or the jail ended under it.
    Broke(anyhow::Error),
}

pub struct Outcome {
    pub end: End,
    /// Its standard output and error.
    pub output: String,
    pub refusals: Vec<Attempt>,
}

impl Scratch {
    pub fn with_project(name: &str) -> Result<Self> {
        let root = tempfile::tempdir().context("cannot make a scratch folder; check TMPDIR")?;
        let scratch = Self { project: root.path().join(name), root };
        fs::create_dir(&scratch.project)?;
        scratch.write("../skill/SKILL.md", "test\n").map(|()| scratch)
    }

    /// `name` is relative to the project.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let file = self.project.join(name);
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        Ok(fs::write(file, text)?)
    }

    pub fn launch(
        &self,
        host: &HostEnv,
        backend: &BackendConfig,
        kind: HelperJail,
    ) -> Result<TestJail<'_>> {
        let workspace = Workspace::open(host, &self.project, &[])?;
        let skill = Catalog::new(host, &self.project).at(&self.root.path().join("skill"))?;
        let scope = Scope::new(host, &workspace, &skill);
        let policy = authorize(Evidence::Helper(kind), &Default::default(), scope)?;
        let jail = RunningJail::launch(host, backend, &policy)?;
        Ok(TestJail { scratch: self, jail, env: policy.environment(&skill, &host.env), policy })
    }
}

impl TestJail<'_> {
    /// The output goes where Claude Code's does: to a file outside the grants, opened write-only.
    pub fn run(&mut self, script: &str) -> Result<Outcome> {
        let file = self.scratch.root.path().join("output");
        let (input, output) = (File::open("/dev/null")?, File::create(&file)?);
        let command = Command {
            program: "/bin/sh".into(),
            arguments: ["sh", "-c", script].map(Into::into).into(),
            env: self.env.clone(),
            cwd: self.policy.files.project().as_os_str().into(),
            is_last: false,
            rlimits: Default::default(),
        };
        let (streams, start) = ([input.as_fd(), output.as_fd(), output.as_fd()], Instant::now());
        let is_in_time = || start.elapsed() < TIMEOUT;
        let end = match self.jail.run(command, streams, &mut &is_in_time) {
            _ if !is_in_time() => End::TimedOut,
            Ok(Ok(status)) => End::Exited(status),
            Ok(Err(error)) => End::Broke(error.into()),
            Err(error) => End::Broke(error),
        };
        let output = String::from_utf8_lossy(&read_prefix(&file, MAX_OUTPUT_BYTES)?).into();
        Ok(Outcome { end, output, refusals: std::mem::take(&mut self.jail.refusals) })
    }
}
