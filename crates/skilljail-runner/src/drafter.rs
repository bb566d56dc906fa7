//! Runs `drafter`, the program behind `skilljail infer` and the risk flags, in a jail.
//!
//! It feeds a skill's files to tree-sitter's parsers, which are written in C, so a skill might take
//! it over. Its jail can read the skills of its job and their plugins, and can write nothing and reach
//! no network. What it prints is untrusted.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Output};

use anyhow::{Context, Result, anyhow};
use skilljail_core::authorize::{Evidence, HelperJail, authorize};
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Scope;
use skilljail_core::skill::Skill;
use skilljail_core::workspace::Workspace;
use skilljail_jail::{Command, Rlimits};
use skilljail_store::Store;
use skilljail_store::config::Config;

use crate::backend::{self, BackendOptions};
use crate::helper_jail;

/// The first argument with which `skilljail` is this program.
pub const ARGUMENT: &str = "drafter";

/// The most that it can print, on each stream.
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

pub struct Job<'a> {
    /// The skill for which the backend is chosen.
    pub skill: &'a Skill,
    pub readable: &'a [CanonicalPath],
    /// What it gets on its stdin.
    pub input: &'a [u8],
}

/// Where no jail can be built, it is not run. `may_go_on` is told now and then how many bytes it has
/// printed, and can have it killed.
pub fn run(
    store: Store,
    config: &Config,
    Job { skill, readable, input }: Job,
    may_go_on: &mut dyn FnMut(u64) -> bool,
) -> Result<Output> {
    let host = store.machine;
    let path = host.install.join("skilljail");
    let cannot_start =
        |error| anyhow!("cannot start {}: {error}; install SkillJail again", host.show(&path));
    let program = path.metadata().and(CanonicalPath::resolve(&path)).map_err(cannot_start)?;
    let backend::Choice { backend, warning, .. } =
        backend::choose(store, config, skill, BackendOptions::default())
            .context("a skill's files are parsed only in a jail")?;
    // The warning about a weak backend is given once, and belongs with a skill's first command.
    if warning.is_some() {
        backend::clear_cache(store);
    }

    // A policy needs a workspace. An empty one keeps the user's project out of it.
    let empty = tempfile::tempdir().context("cannot make a scratch folder; check TMPDIR")?;
    let workspace = Workspace::open(host, empty.path(), &[])?;
    let evidence = Evidence::Helper(HelperJail::Drafter { program: &program, readable });
    let policy = authorize(evidence, &Default::default(), Scope::new(host, &workspace, skill))?;

    // The streams are unnamed files, since pipes would need threads, and those would rule out the fork.
    let (mut stdin, stdout, stderr) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input).and_then(|()| stdin.rewind())?;
    let command = Command {
        program: program.as_os_str().into(),
        arguments: vec![program.as_os_str().into(), ARGUMENT.into()],
        env: Default::default(),
        cwd: "/".into(),
        is_last: true,
        rlimits: Rlimits { file_size: Some(MAX_OUTPUT_BYTES), processes: None },
    };
    let streams = [&stdin, &stdout, &stderr].map(AsFd::as_fd);
    let mut may_go_on = || may_go_on(stdout.metadata().map_or(0, |it| it.len()));
    let status = helper_jail::run(host, &backend, &policy, command, streams, &mut may_go_on)?;
    let status = exit_status(status.map_err(cannot_start)?);
    log::debug!("drafter has ended: {status}");
    Ok(Output { status, stdout: read_back(stdout)?, stderr: read_back(stderr)? })
}

/// Converts a shell's form of a status, where 128 plus a signal stands for that signal.
fn exit_status(status: i32) -> ExitStatus {
    ExitStatus::from_raw(if status > 128 { status - 128 } else { status << 8 })
}

fn read_back(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
