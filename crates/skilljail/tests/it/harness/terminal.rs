//! The interactive client, in a tmux server of its own, as a person would use it.

use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use serde_json::json;

use super::client::KEY;
use super::messages::{self, Question};
use super::model::Model;
use super::process::{DEADLINE, run};
use super::session::ToolResult;
use super::step::Step;
use super::world::World;

const POLL: Duration = Duration::from_millis(100);

pub struct Terminal<'a> {
    world: &'a World,
    model: Model<'a>,
    requests: Receiver<Question>,
    pid: String,
}

impl<'a> Terminal<'a> {
    #[track_caller]
    pub(super) fn open(world: &'a World, client: &Command, model: Model<'a>) -> Self {
        let onboarded = json!({
            "hasCompletedOnboarding": true,
            "bypassPermissionsModeAccepted": true,
            "customApiKeyResponses": { "approved": [KEY] },
            "projects": { world.project.to_str().unwrap(): { "hasTrustDialogAccepted": true } },
        });
        world.write("home/.claude.json", &onboarded.to_string());
        let (sender, requests) = mpsc::channel();
        let port = messages::serve(sender, std::convert::identity);
        let mut start = tmux(world);
        start
            .envs(client.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .env("ANTHROPIC_BASE_URL", format!("http://127.0.0.1:{port}"))
            .args(["new", "-d", "-x", "120", "-y", "100", "-P", "-F", "#{pane_pid}", "--"])
            .arg(client.get_program())
            .args(client.get_args());
        let pid = run(&mut start).ok().stdout.trim().into();
        let mut terminal = Self { world, model, requests, pid };
        terminal.sees("❯");
        terminal
    }

    /// Types a line, to which the model replies with `steps`.
    #[track_caller]
    pub fn types(&mut self, line: &str, steps: impl IntoIterator<Item = Step<'a>>) -> &mut Self {
        self.model.turn = steps.into_iter().collect();
        // The client takes keys that arrive together for a paste, in which `!` and Enter are text.
        let (mode, text) = line.split_at(usize::from(line.starts_with('!')));
        if !mode.is_empty() {
            self.presses(mode).sees("shell mode");
        }
        run(tmux(self.world).args(["send-keys", "-l", text])).ok();
        self.sees(text).presses("Enter")
    }

    /// `key` is one of tmux's names, such as `Escape`.
    #[track_caller]
    pub fn presses(&mut self, key: &str) -> &mut Self {
        // The client ignores keys for a moment after a dialog opens, and shows no sign of that.
        (0..8).for_each(|_| self.serve());
        run(tmux(self.world).args(["send-keys", key])).ok();
        self
    }

    /// Waits until `text` is on the screen, however it is wrapped.
    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        let flat = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '│', "");
        let deadline = Instant::now() + DEADLINE / 2;
        loop {
            let screen = run(tmux(self.world).args(["capture-pane", "-p"])).stdout;
            if flat(&screen).contains(&flat(text)) {
                println!("--- saw {text:?}\n{}", screen.trim_end());
                return self;
            }
            assert!(Instant::now() < deadline, "never saw {text:?}\n{}", screen.trim_end());
            self.serve();
        }
    }

    pub fn results(&self) -> Vec<ToolResult> {
        self.model.results()
    }

    fn serve(&mut self) {
        if let Ok((request, reply)) = self.requests.recv_timeout(POLL) {
            let _ = reply.send(self.model.reply(&request));
        }
    }
}

impl Drop for Terminal<'_> {
    /// Waits for the client, which would otherwise write to a world that is being removed.
    fn drop(&mut self) {
        let _ = tmux(self.world).arg("kill-server").output();
        let deadline = Instant::now() + Duration::from_secs(10);
        while Path::new("/proc").join(&self.pid).join("cwd").exists() && Instant::now() < deadline {
            std::thread::sleep(POLL);
        }
    }
}

fn tmux(world: &World) -> Command {
    let mut command = world.command("tmux");
    command.args(["-u", "-f", "/dev/null", "-S"]).arg(world.root.join("tmux"));
    command
}
