//! Where a secret's value comes from: the user's environment, or else a command in their config.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use skilljail_core::machine::{Env, Machine};
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, Policy};
use skilljail_core::programs::is_program;
use skilljail_core::text::printable;
use skilljail_proxy::MAX_SECRET_BYTES;
use skilljail_store::config::Config;

/// A password manager may have to ask its owner first.
const PATIENCE: Duration = Duration::from_secs(60);

pub enum Source {
    Variable(String),
    Command(Recipe),
}

/// A command that runs outside the jail, so nothing that a skill can write may steer it.
pub struct Recipe {
    /// `Err` says why it cannot be run.
    program: Result<PathBuf, String>,
    words: Vec<String>,
    env: Env,
    home: PathBuf,
}

impl Source {
    pub fn of(
        machine: &Machine,
        config: &Config,
        policy: &Policy,
        name: &str,
    ) -> Result<Option<Self>> {
        if let Some(value) = machine.var(name) {
            return Ok(Some(Self::Variable(value.into())));
        }
        let Some(setting) = config.secrets.get(name) else {
            return Ok(None);
        };
        let Some(words) = shlex::split(&setting.command).filter(|words| !words.is_empty()) else {
            bail!(
                "the command for {name} in {} is empty or has an open quote; correct it",
                config_file(machine)
            )
        };
        Ok(Some(Self::Command(Recipe::new(machine, policy, words))))
    }

    /// What to do about a secret that has no source.
    pub fn mend(machine: &Machine, name: &str) -> String {
        format!(
            "it has no value: export {name}, or give a `command` under [secrets.{name}] in {}",
            config_file(machine)
        )
    }

    /// Where the value comes from, with nothing of the value or of the command's arguments.
    pub fn in_words(&self) -> String {
        match self {
            Self::Variable(_) => "its value comes from your environment".into(),
            Self::Command(recipe) => format!("its value comes from `{}`", recipe.name()),
        }
    }

    /// The error reaches the jail, so it never quotes what a command printed.
    pub fn value(&self) -> Result<String, String> {
        match self {
            Self::Variable(value) => Ok(value.clone()),
            Self::Command(recipe) => recipe
                .run()
                .map_err(|problem| format!("`{}`, in the user's config, {problem}", recipe.name())),
        }
    }
}

fn config_file(machine: &Machine) -> String {
    machine.show(&machine.state.join("config.toml"))
}

impl Recipe {
    fn new(machine: &Machine, policy: &Policy, words: Vec<String>) -> Self {
        let files = &policy.files;
        // The workspace counts even where this skill cannot write it, since another may have.
        let is_exposed = |path: &Path| {
            let spellings = [Some(CanonicalPath::assume(path)), CanonicalPath::resolve(path).ok()];
            spellings.iter().flatten().any(|place| {
                let is_own_project =
                    files.in_workspace(place) && !machine.home.starts_with(files.project());
                is_own_project
                    || (!files.is_private(place) && files.decide(Access::Write, place).is_ok())
            })
        };
        let mut path = machine.path_list("PATH");
        path.retain(|folder| !is_exposed(folder));
        // `PYTHONPATH`, `NODE_OPTIONS` and their like can lead a program to a skill's files.
        let leads_in = |value: &str| {
            value
                .split([':', '=', ' '])
                .any(|part| part.starts_with('/') && is_exposed(Path::new(part)))
        };
        let mut env = machine.env.clone();
        env.retain(|name, value| name == "HOME" || !leads_in(value));
        let joined = std::env::join_paths(&path).unwrap_or_default();
        env.insert("PATH".into(), joined.to_string_lossy().into());

        let found = if words[0].contains('/') {
            Some(machine.home.join(machine.expand(&words[0])))
        } else {
            path.iter().map(|folder| folder.join(&words[0])).find(|file| is_program(file))
        };
        let program = match found {
            Some(file) if is_exposed(&file) => {
                Err("is where a skill could change it; move it".into())
            }
            Some(file) => Ok(file),
            None => Err("is not on PATH, outside the workspace".into()),
        };
        let words =
            words.iter().map(|word| machine.expand(word).to_string_lossy().into()).collect();
        Self { program, words, env, home: machine.home.to_path_buf() }
    }

    fn name(&self) -> String {
        printable(self.words[0].rsplit('/').next().unwrap_or_default())
    }

    fn run(&self) -> Result<String, String> {
        let mut child = Command::new(self.program.as_ref()?)
            .args(&self.words[1..])
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.home)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| format!("did not start: {error}"))?;
        let printed = output_of(&mut child);
        // Neither does anything if it has ended.
        let _ = child.kill();
        let _ = child.wait();
        printed
    }
}

fn output_of(child: &mut Child) -> Result<String, String> {
    let too_slow = || format!("did not end within {} s", PATIENCE.as_secs());
    let (deadline, (sender, read)) = (Instant::now() + PATIENCE, mpsc::channel());
    // A line's end may follow the value.
    let most = MAX_SECRET_BYTES + 2;
    let mut output = child.stdout.take().ok_or("has no output")?.take(most as u64 + 1);
    let reader = move || {
        let mut text = String::new();
        sender.send(output.read_to_string(&mut text).map(|_| text))
    };
    thread::Builder::new().spawn(reader).map_err(|error| format!("cannot be read: {error}"))?;
    let text = read.recv_timeout(PATIENCE).map_err(|_| too_slow())?;
    let text =
        text.ok().filter(|text| text.len() <= most).ok_or("printed no text, or over 8 KiB")?;
    while Instant::now() < deadline {
        match child.try_wait().map_err(|error| format!("was lost: {error}"))? {
            Some(status) if status.success() => return Ok(text),
            Some(status) => return Err(format!("failed ({status}); run it to see why")),
            None => thread::sleep(Duration::from_millis(2)),
        }
    }
    Err(too_slow())
}
