//! A session whose hooks the test calls itself, with a sleeping process for its client.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::audit::entries;
use crate::harness::{Ran, World, assert_stopped, run, until};

/// The states that the log shows sessions to have entered, in order.
pub fn history(world: &World) -> Vec<String> {
    let moves = entries(world, &["--event", "state"]).into_iter();
    moves.map(|entry| entry["to"].as_str().unwrap().into()).collect()
}

/// A daemon that appends to a file which it has opened and locked, for two minutes at the most.
pub struct Ticker(PathBuf);

impl Ticker {
    pub const START: &str = "setsid python3 -c 'import fcntl, time
file = open(\"ticks\", \"ab\", 0); fcntl.flock(file, fcntl.LOCK_EX)
for _ in range(12000): file.write(b\".\"); time.sleep(0.01)' </dev/null >/dev/null 2>&1 &
for _ in $(seq 3000); do test -s ticks && break; sleep 0.01; done";

    pub fn of(world: &World) -> Self {
        Self(world.project.join("ticks"))
    }

    fn count(&self) -> u64 {
        self.0.metadata().unwrap().len()
    }

    pub fn is_alive(&self) -> bool {
        File::open(&self.0).unwrap().try_lock().is_err()
    }

    #[track_caller]
    pub fn advances(&self) {
        let before = self.count();
        until("it ticks", || self.count() > before + 1);
    }

    #[track_caller]
    pub fn is_frozen(&self) {
        assert_stopped(|| self.count());
        assert!(self.is_alive());
    }
}

/// The session `one`, in which the skill `s` is active.
pub struct Rig {
    pub world: World,
    client: Child,
}

impl Rig {
    pub fn new(limits: &str) -> Self {
        let rig = Self::pending(limits);
        rig.load("one");
        rig
    }

    pub fn pending(limits: &str) -> Self {
        let world = World::new();
        world.approved("s", Some(&format!("uses: [workspace]\nlimits: {{{limits}}}")));
        let rig = Self { client: world.command("sleep").arg("120").spawn().unwrap(), world };
        rig.start("one", "startup");
        rig
    }

    pub fn start(&self, session: &str, source: &str) -> Ran {
        self.hook(
            "session-start",
            json!({"hook_event_name": "SessionStart", "session_id": session, "source": source}),
        )
    }

    pub fn load(&self, session: &str) -> Ran {
        self.hook(
            "pre-skill",
            json!({"session_id": session, "tool_name": "Skill", "tool_input": {"skill": "s"}}),
        )
    }

    /// The event is `PreToolUse` in `one`, unless `fields` say otherwise.
    pub fn hook(&self, name: &str, fields: Value) -> Ran {
        let mut event = json!({"hook_event_name": "PreToolUse", "session_id": "one", "cwd": self.world.project, "permission_mode": "bypassPermissions"});
        event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let input = File::open(self.world.write("event.json", &event.to_string())).unwrap();
        let env_file =
            self.world.root.join(format!("{}.sh", event["session_id"].as_str().unwrap()));
        let mut hook = self.binary("skilljail");
        run(hook
            .args(["hook", name])
            .env("CLAUDE_PID", self.client.id().to_string())
            .env("CLAUDE_ENV_FILE", env_file)
            .stdin(input))
    }

    /// The model calls `tool`, in a tool call whose id is `call`.
    pub fn call(&self, tool: &str, input: Value) -> Ran {
        let hook = if tool == "Bash" { "pre-bash" } else { "pre-fs" };
        self.hook(hook, json!({"tool_name": tool, "tool_use_id": "call", "tool_input": input}))
    }

    pub fn binary(&self, name: &str) -> Command {
        self.world.command(self.world.plugin().join("target/release").join(name))
    }

    pub fn exec(&self, script: &str) -> Ran {
        run(self.binary("skilljail").args(["exec", "--session", "one", "--", "bash", "-c", script]))
    }

    pub fn verb(&self, verb: &str) -> Ran {
        self.world.skilljail(&[verb, "--session", "one"])
    }

    pub fn state(&self) -> String {
        let status = self.world.skilljail(&["status", "--session", "one", "--json"]);
        let status: Value = serde_json::from_str(&status.ok().stdout).unwrap();
        status["sessions"][0]["state"].as_str().unwrap().into()
    }

    pub fn configure(&self, settings: &str) {
        self.world.write("home/.skilljail/config.toml", settings);
    }

    pub fn lose_client(&mut self) {
        self.client.kill().and_then(|()| self.client.wait()).unwrap();
    }

    pub fn resume_client(&mut self) {
        self.client = self.world.command("sleep").arg("120").spawn().unwrap();
        self.start("one", "resume").ok();
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.verb("abort");
        let _ = self.client.kill().and_then(|()| self.client.wait());
    }
}
