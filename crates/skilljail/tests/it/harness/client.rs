//! Sets up one run of the real Claude Code client.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::install;
use super::model::Model;
use super::offline::assert_offline;
use super::process::{Ran, run};
use super::session::{Dialog, Session};
use super::step::Step;
use super::stream::{self, User};
use super::terminal::Terminal;
use super::world::World;

pub(super) const KEY: &str = "made-up-key";

/// A shell command that waits for the flag of [`Client::flagging_reply`].
pub const AWAIT_REPLY: &str = "until test -e replied; do sleep 0.05; done";

/// A shell command, for the host, that waits for the flag of [`Client::flagging_reloads`]. The
/// client applies the new settings once its hooks return, with no event, hence the last second.
pub const AWAIT_RELOAD: &str = "until rm ../reloaded 2>/dev/null; do sleep 0.05; done; sleep 1";

/// By default: the plugin under test, bash, `bypassPermissions`, and nobody to answer a dialog.
#[must_use]
pub struct Client<'a> {
    world: &'a World,
    executable: fn() -> PathBuf,
    with_plugin: bool,
    with_broker: bool,
    shell: String,
    mode: String,
    env: Vec<(String, OsString)>,
    args: Vec<OsString>,
    model: Model<'a>,
    user: Option<Box<User<'a>>>,
    /// The file to create when the main conversation first replies.
    reply_flag: Option<PathBuf>,
}

impl<'a> Client<'a> {
    pub fn new(world: &'a World) -> Self {
        Self {
            world,
            executable: install::client,
            with_plugin: true,
            with_broker: true,
            shell: "bash".to_owned(),
            mode: "bypassPermissions".to_owned(),
            env: Vec::new(),
            args: Vec::new(),
            model: Model::default(),
            user: None,
            reply_flag: None,
        }
    }

    /// Runs the oldest supported version, for a test that is inside `offline_with_oldest_client`.
    pub fn oldest(mut self) -> Self {
        self.executable = install::oldest_client;
        self
    }

    pub fn without_plugin(mut self) -> Self {
        self.with_plugin = false;
        self
    }

    /// Leaves the plugin out of a control run.
    pub fn jailing(mut self, jailed: bool) -> Self {
        self.with_plugin = jailed;
        self
    }

    /// Makes seccomp user notification unavailable, as it is on WSL2.
    pub fn without_broker(mut self) -> Self {
        self.with_broker = false;
        self
    }

    /// Has the hooks take this world's sessions for ones that a person attends. Over stream-json
    /// the client always tells them otherwise, so the staged launcher overrides it.
    pub fn attended(self) -> Self {
        let launcher = self.world.plugin().join("hooks/launch");
        let insert = "1a export CLAUDE_CODE_SESSION_ATTENDED=1";
        run(self.world.command("sed").args(["-i", insert]).arg(launcher)).ok();
        self
    }

    /// Creates `replied` in the project once the first turn has ended and its `Stop` hooks have
    /// run. Background work that must outlast the turn waits for that with [`AWAIT_REPLY`].
    pub fn flagging_reply(mut self) -> Self {
        self.reply_flag = Some(self.world.project.join("replied"));
        self
    }

    /// Keeps the conversation open until the model has played all its steps, through the turns
    /// that scheduled prompts start. Those come on the next minute, however soon that is.
    ///
    /// The client fires a job for :00 or :30 early, by a random time that would reorder jobs. So
    /// near those minutes it gets a time zone that is 45 minutes off the hour.
    pub fn awaiting_scheduled_prompts(mut self) -> Self {
        self.model.plays_every_step = true;
        let minute = UNIX_EPOCH.elapsed().unwrap().as_secs() / 60;
        self.env("TZ", if minute % 30 < 20 { "UTC" } else { "Asia/Kathmandu" })
    }

    /// Adds a hook that notes each reload of a settings file, for [`AWAIT_RELOAD`].
    pub fn flagging_reloads(self) -> Self {
        let touch = format!("touch {}/reloaded", self.world.root.display());
        let hook = json!({"hooks": [{"type": "command", "command": touch}]});
        self.args(["--settings", &json!({"hooks": {"ConfigChange": [hook]}}).to_string()])
    }

    /// Loads another plugin as well.
    pub fn plugin_dir(self, dir: impl AsRef<Path>) -> Self {
        self.args([Path::new("--plugin-dir"), dir.as_ref()])
    }

    pub fn shell(mut self, name: &str) -> Self {
        name.clone_into(&mut self.shell);
        self
    }

    /// Sets the permission mode.
    pub fn mode(mut self, mode: &str) -> Self {
        mode.clone_into(&mut self.mode);
        self
    }

    /// Replaces the world's `~/.claude/settings.json`, which later clients will read too.
    pub fn settings(self, settings: Value) -> Self {
        let path = "home/.claude/settings.json";
        self.world.write(path, &settings.to_string());
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let args = args.into_iter().map(|arg| arg.as_ref().to_owned());
        self.args.extend(args);
        self
    }

    /// Scripts the subagent whose prompt holds `marker`. An unscripted subagent would take the
    /// main conversation's steps.
    pub fn agent(mut self, marker: &str, steps: impl IntoIterator<Item = Step<'a>>) -> Self {
        let script = steps.into_iter().collect();
        self.model.agents.push((marker.to_owned(), script));
        self
    }

    /// Plays the user at permission dialogs: `true` is a yes.
    pub fn answer(mut self, user: impl FnMut(&Dialog) -> bool + 'a) -> Self {
        self.user = Some(Box::new(user));
        self.args(["--permission-prompt-tool", "stdio"])
    }

    /// Types `prompt`, and has the model reply with `steps`.
    #[track_caller]
    pub fn run(self, prompt: &str, steps: impl IntoIterator<Item = Step<'a>>) -> Session {
        self.converse([(prompt, steps.into_iter().collect())])
    }

    /// Takes several turns in one process. Steps that a turn leaves unplayed are dropped.
    ///
    /// A turn waits for its background agents, but not for background commands. The client waits
    /// for those before it exits, so a test must end any server that it started.
    #[track_caller]
    pub fn converse<'p>(
        self,
        turns: impl IntoIterator<Item = (&'p str, Vec<Step<'a>>)>,
    ) -> Session {
        assert_offline();
        let turns = turns.into_iter();
        let turns = turns.map(|(prompt, steps)| (prompt.to_owned(), steps.into()));
        stream::drive(self.command(), self.model, turns.collect(), self.user, self.reply_flag)
    }

    /// Runs a bash script that starts the client itself, and has the model reply with `steps`.
    #[track_caller]
    pub fn script(mut self, script: &str, steps: Vec<Step<'a>>) -> Ran {
        assert_offline();
        self.model.turn = steps.into();
        let (client, mut bash) = (self.command(), self.world.command("bash"));
        bash.envs(client.get_envs().filter_map(|(name, value)| Some((name, value?))));
        bash.args(["-c", script]);
        super::script::drive(bash, self.model)
    }

    /// Starts the interactive client, which alone has Esc, `!` commands and real dialogs.
    #[track_caller]
    pub fn in_terminal(self) -> Terminal<'a> {
        assert_offline();
        Terminal::open(self.world, &self.command(), self.model)
    }

    fn command(&self) -> Command {
        let mut command = self.world.command((self.executable)());
        if !self.with_broker {
            command = self.world.command("python3");
            let restrict = include_str!("../../conformance/restrict.py");
            command.args(["-S", "-c", restrict, "wsl"]).arg((self.executable)());
        }
        command
            .env("SHELL", self.shell_path())
            .envs(self.env.iter().cloned())
            .env("HOME", &self.world.home)
            .env("ANTHROPIC_API_KEY", KEY)
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
            .args(["--permission-mode", &self.mode]);
        if self.with_plugin {
            command.arg("--plugin-dir").arg(self.world.plugin());
        }
        command.args(&self.args);
        command
    }

    /// Given a shell that is missing, the client would quietly use another.
    fn shell_path(&self) -> PathBuf {
        let found = self.world.sh(&format!("command -v {}", self.shell));
        found.ok().stdout.trim_end().into()
    }
}
