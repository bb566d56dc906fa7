//! Where a secret's value comes from: the user's environment, a command in their config, a
//! registry's settings file, or else the project's dotenv file.

use std::io::{self, Read};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use skilljail_core::dotenv;
use skilljail_core::host_env::HostEnv;
use skilljail_core::policy::{FsPolicy, Policy};
use skilljail_proxy::MAX_SECRET_BYTES;
use skilljail_store::config::Config;

use crate::host_program::{HostProgram, Unusable, wait_until};

/// Long, because a password manager may have to ask its owner first.
const TIMEOUT: Duration = Duration::from_secs(60);
/// The value, and a CRLF after it.
const MAX_OUTPUT_BYTES: usize = MAX_SECRET_BYTES + 2;

pub enum SecretSource {
    Variable(String),
    Command(SecretCommand),
    Dotenv {
        file: &'static str,
        value: String,
    },
    /// A registry's token, in one of the user's settings files.
    Settings {
        file: String,
        token: String,
    },
}

/// A command that prints a secret.
pub struct SecretCommand {
    program: HostProgram,
    arguments: Vec<String>,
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
    #[error(transparent)]
    Unusable(#[from] Unusable),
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
            let found = dotenv::real_value(&policy.files, name);
            let in_dotenv = || found.map(|(file, value)| Self::Dotenv { file, value });
            return Ok(Self::in_settings(host, policy, name).or_else(in_dotenv));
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
            Self::Dotenv { file, .. } => format!("its value comes from the project's {file}"),
        }
    }

    pub(crate) fn read(&self) -> Result<String, SecretError> {
        match self {
            Self::Variable(value)
            | Self::Dotenv { value, .. }
            | Self::Settings { token: value, .. } => Ok(value.clone()),
            Self::Command(command) => {
                command.run().map_err(|failure| SecretError { program: command.name(), failure })
            }
        }
    }
}

fn config_file(host: &HostEnv) -> String {
    host.show(&host.state.join("config.toml"))
}

impl SecretCommand {
    fn new(host: &HostEnv, files: &FsPolicy, argv: Vec<String>) -> Self {
        let expand = |word: &String| host.expand(word).to_string_lossy().into();
        let program = HostProgram::new(host, files, &argv[0]);
        Self { program, arguments: argv[1..].iter().map(expand).collect() }
    }

    fn name(&self) -> String {
        self.program.name().into()
    }

    fn run(&self) -> Result<String, Failure> {
        let mut command = self.program.command()?;
        command.args(&self.arguments).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().map_err(Failure::NotStarted)?;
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
    let status = wait_until(child, deadline).map_err(Failure::Unreadable)?;
    let status = status.ok_or(Failure::TimedOut)?;
    if status.success() { Ok(text) } else { Err(Failure::Failed(status)) }
}
