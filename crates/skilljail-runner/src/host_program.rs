//! A program of the user's that runs outside the jail, such as a password manager or gpg. Nothing
//! that a skill can write may choose it or be loaded by it.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

use skilljail_core::host_env::{Env, HostEnv};
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, FsPolicy};
use skilljail_core::programs::is_program;
use skilljail_core::text::printable;

pub struct HostProgram {
    name: String,
    path: Result<PathBuf, Unusable>,
    env: Env,
    home: PathBuf,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Unusable {
    #[error("is not on PATH, outside the workspace")]
    NotFound,
    #[error("is where a skill could change it; move it")]
    WritableBySkill,
}

/// Whether a skill could write `path`, or any symlink on the way to it. The workspace counts even
/// if this skill cannot write it, since another skill may have.
pub fn is_writable_by_skill(host: &HostEnv, files: &FsPolicy, path: &Path) -> bool {
    let mut spellings = vec![CanonicalPath::lexical(path)];
    if let Ok((real, symlinks)) = CanonicalPath::resolve_with_symlinks(path) {
        spellings.push(real);
        spellings.extend(symlinks.iter().map(|link| CanonicalPath::lexical(&link.at)));
    }
    spellings.iter().any(|path| {
        let in_project = files.in_workspace(path) && !host.home.starts_with(files.project());
        in_project || (!files.is_private(path) && files.decide(Access::Write, path).is_ok())
    })
}

impl HostProgram {
    /// `word` is a name on `PATH`, or a path. A relative one starts at the home directory.
    pub fn new(host: &HostEnv, files: &FsPolicy, word: &str) -> Self {
        let is_writable = |path: &Path| is_writable_by_skill(host, files, path);
        let mut search_path = host.path_list("PATH");
        search_path.retain(|directory| !is_writable(directory));
        // `PYTHONPATH`, `NODE_OPTIONS` and their like can make a program load a skill's files.
        let names_writable_path = |value: &str| {
            let mut parts = value.split([':', '=', ' ']);
            parts.any(|part| part.starts_with('/') && is_writable(Path::new(part)))
        };
        let mut env = host.env.clone();
        env.retain(|name, value| name == "HOME" || !names_writable_path(value));
        let joined = std::env::join_paths(&search_path).unwrap_or_default();
        env.insert("PATH".into(), joined.to_string_lossy().into());

        let path = if word.contains('/') {
            Some(host.home.join(host.expand(word)))
        } else {
            search_path.iter().map(|it| it.join(word)).find(|file| is_program(file))
        };
        let path = match path {
            Some(path) if is_writable(&path) => Err(Unusable::WritableBySkill),
            path => path.ok_or(Unusable::NotFound),
        };
        let name = printable(word.rsplit('/').next().unwrap_or_default());
        Self { name, path, env, home: host.home.to_path_buf() }
    }

    /// Its file name, for a message.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A command that starts in the home directory, with no stdin.
    pub fn command(&self) -> Result<Command, Unusable> {
        let mut command = Command::new(self.path.clone()?);
        command.env_clear().envs(&self.env).current_dir(&self.home).stdin(Stdio::null());
        Ok(command)
    }
}

/// Waits for `child` to exit. `None` if it is still running at `deadline`.
pub fn wait_until(child: &mut Child, deadline: Instant) -> io::Result<Option<ExitStatus>> {
    loop {
        match child.try_wait()? {
            None if Instant::now() < deadline => thread::sleep(Duration::from_millis(2)),
            status => return Ok(status),
        }
    }
}
