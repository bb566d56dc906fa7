//! Where a secret's value comes from: the user's environment, or else a command in their config.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use skilljail_core::host_env::{Env, HostEnv};
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, FsPolicy, Policy};
use skilljail_core::programs::is_program;
use skilljail_core::text::printable;
use skilljail_proxy::MAX_SECRET_BYTES;
use skilljail_store::config::Config;

/// Long, because a password manager may have to ask its owner first.
const TIMEOUT: Duration = Duration::from_secs(60);
/// The value, and a CRLF after it.
const MAX_OUTPUT_BYTES: usize = MAX_SECRET_BYTES + 2;

pub enum SecretSource {
    Variable(String),
    Command(SecretCommand),
    /// A registry's token, in one of the user's settings files.
    Settings {
        file: String,
        token: String,
    },
}

/// A command that prints a secret. It runs outside the jail, so nothing that a skill can write may
/// choose its program or be loaded by it.
pub struct SecretCommand {
    /// `None` if it is not on the filtered `PATH`.
    program: Option<PathBuf>,
    is_writable_by_skill: bool,
    argv: Vec<String>,
    env: Env,
    home: PathBuf,
}

/// This error reaches the jail, so it never quotes the command's arguments or output.
#[derive(Debug, thiserror::Error)]
#[error("`{program}`, in the user's config, {failure}")]
pub struct SecretError {
    program: String,
    failure: Failure,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("is not on PATH, outside the workspace")]
    NotFound,
    #[error("is where a skill could change it; move it")]
    WritableBySkill,
    #[error("did not start: {0}")]
    NotStarted(io::Error),
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("did not end within {} s", TIMEOUT.as_secs())]
    TimedOut,
    #[error("printed no text, or over 8 KiB")]
    BadOutput,
    #[error("failed ({0}); run it to see why")]
    Failed(ExitStatus),
}

impl SecretSource {
    /// Runs no command. `None` if the secret has no source.
    pub fn find(
        host: &HostEnv,
        config: &Config,
        policy: &Policy,
        name: &str,
    ) -> Result<Option<Self>> {
        if let Some(value) = host.var(name) {
            return Ok(Some(Self::Variable(value.into())));
        }
        let Some(setting) = config.secrets.get(name) else {
            return Ok(Self::in_settings(host, policy, name));
        };
        let Some(argv) = shlex::split(&setting.command).filter(|argv| !argv.is_empty()) else {
            bail!(
                "the command for {name} in {} is empty or has an open quote; correct it",
                config_file(host)
            )
        };
        Ok(Some(Self::Command(SecretCommand::new(host, &policy.files, argv))))
    }

    /// A registry's token is the value only of a secret that goes to that registry alone.
    fn in_settings(host: &HostEnv, policy: &Policy, name: &str) -> Option<Self> {
        let secret = policy.secrets.iter().find(|secret| secret.name == name)?;
        policy.setup.settings.iter().find_map(|file| {
            let own = file.registries(host).into_iter().filter(|it| it.is_source_of(secret));
            let token = own.filter_map(|registry| registry.token).next()?;
            Some(Self::Settings { file: host.show(&file.path), token })
        })
    }

    /// What to do about a secret that has no source.
    pub fn hint_for_missing(host: &HostEnv, name: &str) -> String {
        format!(
            "it has no value: export {name}, or give a `command` under [secrets.{name}] in {}",
            config_file(host)
        )
    }

    /// Says where the value comes from, without the value or the command's arguments.
    pub fn describe(&self) -> String {
        match self {
            Self::Variable(_) => "its value comes from your environment".into(),
            Self::Settings { file, .. } => format!("its value comes from {file}"),
            Self::Command(command) => format!("its value comes from `{}`", command.name()),
        }
    }

    pub(crate) fn read(&self) -> Result<String, SecretError> {
        match self {
            Self::Variable(value) | Self::Settings { token: value, .. } => Ok(value.clone()),
            Self::Command(command) => {
                command.run().map_err(|failure| SecretError { program: command.name(), failure })
            }
        }
    }
}

fn config_file(host: &HostEnv) -> String {
    host.show(&host.state.join("config.toml"))
}

/// Whether a skill could write `path`, as it is spelled or where its symlinks lead. The workspace
/// counts even if this skill cannot write it, since another skill may have.
fn is_writable_by_skill(host: &HostEnv, files: &FsPolicy, path: &Path) -> bool {
    let spellings = [Some(CanonicalPath::lexical(path)), CanonicalPath::resolve(path).ok()];
    spellings.iter().flatten().any(|path| {
        let in_project = files.in_workspace(path) && !host.home.starts_with(files.project());
        in_project || (!files.is_private(path) && files.decide(Access::Write, path).is_ok())
    })
}

impl SecretCommand {
    fn new(host: &HostEnv, files: &FsPolicy, argv: Vec<String>) -> Self {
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

        let program = if argv[0].contains('/') {
            Some(host.home.join(host.expand(&argv[0])))
        } else {
            search_path.iter().map(|it| it.join(&argv[0])).find(|file| is_program(file))
        };
        Self {
            is_writable_by_skill: program.as_deref().is_some_and(is_writable),
            program,
            argv: argv.iter().map(|word| host.expand(word).to_string_lossy().into()).collect(),
            env,
            home: host.home.to_path_buf(),
        }
    }

    fn name(&self) -> String {
        printable(self.argv[0].rsplit('/').next().unwrap_or_default())
    }

    fn run(&self) -> Result<String, Failure> {
        if self.is_writable_by_skill {
            return Err(Failure::WritableBySkill);
        }
        let mut child = Command::new(self.program.as_ref().ok_or(Failure::NotFound)?)
            .args(&self.argv[1..])
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.home)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(Failure::NotStarted)?;
        let output = read_output(&mut child);
        // Neither call does anything to a child that has been reaped.
        let _ = child.kill();
        let _ = child.wait();
        output
    }
}

/// The child's stdout, if it closes that and exits with 0 within [`TIMEOUT`].
fn read_output(child: &mut Child) -> Result<String, Failure> {
    let (deadline, (sender, receiver)) = (Instant::now() + TIMEOUT, mpsc::channel());
    let mut stdout =
        child.stdout.take().ok_or(Failure::BadOutput)?.take(MAX_OUTPUT_BYTES as u64 + 1);
    let read = move || {
        let mut text = String::new();
        sender.send(stdout.read_to_string(&mut text).map(|_| text))
    };
    thread::Builder::new().spawn(read).map_err(Failure::Unreadable)?;
    let text = receiver.recv_timeout(TIMEOUT).map_err(|_| Failure::TimedOut)?;
    let text = text.ok().filter(|text| text.len() <= MAX_OUTPUT_BYTES).ok_or(Failure::BadOutput)?;
    while Instant::now() < deadline {
        match child.try_wait().map_err(Failure::Unreadable)? {
            Some(status) if status.success() => return Ok(text),
            Some(status) => return Err(Failure::Failed(status)),
            None => thread::sleep(Duration::from_millis(2)),
        }
    }
    Err(Failure::TimedOut)
}
