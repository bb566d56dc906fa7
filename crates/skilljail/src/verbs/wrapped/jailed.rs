//! Runs one hook or server in a jail of its own, which ends when it does.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use anyhow::Result;
use signal_hook::iterator::Signals;
use skilljail_core::authorize::ApprovedPolicy;
use skilljail_core::ceiling::Ceiling;
use skilljail_core::client::plugin_code::{CodeKind, PluginCommand, Program};
use skilljail_core::client::{expansion, vars};
use skilljail_core::denial::Denial;
use skilljail_core::host_env::Env;
use skilljail_core::manifest::{Grant, GrantKind, Limit, UNLIMITED};
use skilljail_core::skill::Skill;
use skilljail_core::text::{printable, shell_word};
use skilljail_runner::backend::{self, BackendOptions, EarlyMonitor};
use skilljail_runner::{Job, Mode, RunningCommand, Supervisor, SupervisorOptions};
use skilljail_store::effective::Permissions;

use super::{Call, argv_of, is_hook};
use crate::jailed::{FORWARDED_SIGNALS, wait_forwarding};

/// A command, with the jail that it has been given.
pub struct Confined {
    pub owner: Skill,
    pub policy: Box<ApprovedPolicy>,
    pub permissions: Permissions,
    pub command: PluginCommand,
    /// What the client tells the command about its plugin.
    pub variables: Env,
    pub advice: Advice,
    pub early_monitor: Option<EarlyMonitor>,
}

/// What the user is told to do about a refusal.
#[derive(Clone)]
pub enum Advice {
    /// Grant the plugin the missing rule.
    Grant,
    /// Trust their own hook, whose command is `line`, and which names the `withheld` variables.
    Trust { line: String, withheld: Vec<&'static str> },
}

/// `command` with its variables expanded, as the client does. A shell expands its own, so in a
/// command line only the directories and the plugin's options are.
pub fn expanded(
    command: &PluginCommand,
    mut value_of: impl FnMut(&str) -> Option<String>,
) -> PluginCommand {
    let is_server = matches!(command.kind, CodeKind::McpServer | CodeKind::LspServer);
    let is_plain = |value: &String| shell_word(value) == *value;
    let program = match &command.program {
        Program::Shell(line) => {
            let directories = vars::DIRECTORIES
                .iter()
                .filter_map(|name| Some((name, value_of(name).filter(is_plain)?)));
            let replace = |line: String, (name, value): (&&str, String)| {
                line.replace(&format!("${{{name}}}"), &value)
            };
            Program::Shell(directories.fold(line.clone(), replace))
        }
        Program::Exec(words) if is_server => {
            Program::Exec(words.iter().map(|it| expansion::expand(it, &mut value_of)).collect())
        }
        Program::Exec(words) => Program::Exec(
            words.iter().map(|it| expansion::expand_clients_own(it, &mut value_of)).collect(),
        ),
    };
    let env = command
        .env
        .iter()
        .map(|(name, value)| (name.clone(), expansion::expand(value, &mut value_of)));
    let env = env.collect();
    let cwd = command.cwd.as_ref().map(|cwd| expansion::expand(cwd, &mut value_of));
    PluginCommand { program, env, cwd, ..command.clone() }
}

/// Forks an [`EarlyMonitor`] for `owner`, whose command has yet to be authorized.
pub fn fork_early_monitor(call: &Call, owner: &Skill) -> Option<EarlyMonitor> {
    backend::fork_early_monitor(call.cli.store, &call.cli.store.config().ok()?, owner, None)
}

/// A started command.
pub struct Running {
    supervisor: Supervisor,
    command: Result<(Signals, RunningCommand)>,
    /// The variables that its definition names, and that the jail does not have.
    missing: Vec<Denial>,
}

impl Confined {
    /// Starts the jail and its command. It forks, so no thread may have been started yet. `connect`
    /// is called after the fork, and makes the command's three streams and what the caller keeps of them.
    pub fn start<T>(
        self,
        call: &Call,
        connect: impl FnOnce() -> io::Result<([OwnedFd; 3], T)>,
    ) -> Result<(Running, T)> {
        let Self { owner, policy, permissions, command, variables, early_monitor, .. } = self;
        let (cli, outside) = (call.cli, &call.host().env);
        let mut config = cli.store.config()?;
        let is_hook = is_hook(command.kind);
        if !is_hook {
            // A server lasts as long as its session.
            config.limits.set_default(Limit::Duration, UNLIMITED);
        }
        let options = SupervisorOptions {
            store: cli.store,
            config: &config,
            skill: &owner,
            permissions: &permissions,
            audit: cli.store.audit(cli.session_id()).with_skill_hash(permissions.tree_sha256()),
            backend: BackendOptions { backend: None, strict: false },
            early_monitor,
            mode: Mode::Automation { session: cli.session.as_ref(), is_hook },
        };
        let mut missing = Vec::new();
        let (supervisor, started) = Supervisor::start_while(*policy, options, |supervisor| {
            let (streams, kept) = connect()?;
            let mut env = supervisor.environment(outside);
            let told = vars::FOR_HOOKS.iter().filter_map(|name| outside.get_key_value(*name));
            env.extend(told.map(|(name, value)| (name.clone(), value.clone())).chain(variables));
            env.insert(vars::PROJECT_DIR.into(), cli.project().to_string_lossy().into());
            let own = expanded(&command, |name| {
                let is_withheld = !env.contains_key(name) && outside.contains_key(name);
                missing.extend(is_withheld.then(|| withheld(name)));
                env.get(name).cloned().or(is_withheld.then(String::new))
            });
            env.extend(own.env);
            let cwd = own.cwd.map_or(cli.cwd.clone(), |cwd| cli.cwd.join(cwd)).into();
            let job = Job {
                arguments: argv_of(&own.program),
                env: outside.clone(),
                cwd,
                label: printable(&command),
            };
            let signals = Signals::new(FORWARDED_SIGNALS)?;
            let spawned = supervisor.spawn_with(job, env, streams.each_ref().map(AsFd::as_fd));
            anyhow::Ok((spawned.map(|command| (signals, command)), kept))
        })?;
        let (command, kept) = started?;
        Ok((Running { supervisor, command, missing }, kept))
    }
}

fn withheld(name: &str) -> Denial {
    let grant = Grant { kind: GrantKind::Env, value: name.into() };
    Denial::new(format!("see the variable {name}"), "it is set outside the jail", Some(grant))
}

impl Running {
    /// Waits for the command, and returns its exit code. `report` gets what was refused, as it happens.
    pub fn wait(self, mut report: impl FnMut(Vec<Denial>, Vec<String>)) -> Result<u8> {
        let Self { supervisor, command, missing } = self;
        report(missing, Vec::new());
        let status = command.and_then(|(signals, command)| {
            let tick = || report(supervisor.take_denials(), Vec::new());
            wait_forwarding(&supervisor, signals, command, tick)
        });
        supervisor.stop();
        report(supervisor.take_denials(), supervisor.take_notes(false));
        status
    }
}

/// The line about a plugin's refusal.
pub fn line_with_grant(owner: &Skill, denial: &Denial) -> String {
    Ceiling::in_force().review(denial.clone()).line_for_plugin(&owner.name, &as_typed(owner))
}

/// The word that means `owner` in a command. A plugin that is not installed goes by its path.
pub fn as_typed(owner: &Skill) -> String {
    match owner.has_path_id() {
        true => shell_word(owner.root.display()),
        false => shell_word(&owner.name),
    }
}
