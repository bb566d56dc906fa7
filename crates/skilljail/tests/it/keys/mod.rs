//! Keys that are used and never seen: `git-sign` and `ssh-agent`, with the real gpg and OpenSSH.

mod approval;
mod signing;
mod ssh;

use std::process::{Child, Stdio};

use crate::harness::{Ran, World, until};
use crate::jail::git::REPOSITORY;

/// The backends that have a broker and need no launcher.
const BACKENDS: [&str; 2] = ["native", "landlock"];

/// A world with a repository and the approved skill `s`, which has `workspace`.
fn world_on(backend: &str) -> World {
    let world = World::new();
    world.write("home/.skilljail/config.toml", &format!("jail.backend = \"{backend}\"\n"));
    world.approved("s", None);
    world.sh(&format!("set -e; rm ~/.ssh/*; {REPOSITORY}")).ok();
    world
}

/// Types each grant that `ran` advises, and returns them.
#[track_caller]
fn follow_advice(world: &World, ran: &Ran) -> Vec<String> {
    let lines = ran.stderr.lines().filter_map(|line| line.split_once("To allow it: skilljail "));
    let mut grants = Vec::new();
    for (_, command) in lines {
        let words = shlex::split(command).unwrap();
        let words: Vec<_> = words.iter().map(String::as_str).chain(["--yes"]).collect();
        world.skilljail(&words).ok();
        grants.push(words[2..4].join(" "));
    }
    grants
}

/// The user's ssh agent. Dropping it stops it.
struct Agent(Child);

impl Agent {
    fn empty(world: &World) -> Self {
        let socket = world.root.join("agent");
        let mut command = world.command("ssh-agent");
        let agent = Self(
            command
                .arg("-Da")
                .arg(&socket)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        world.set_env("SSH_AUTH_SOCK", &socket);
        // With no agent to ask, the exit code is 2.
        until("the agent answers", || world.sh("ssh-add -l").code == 1);
        agent
    }

    /// With the new key `~/.ssh/NAME`.
    fn holding(world: &World, name: &str) -> Self {
        let agent = Self::empty(world);
        world.sh(&format!("ssh-keygen -qN '' -t ed25519 -C mine -f ~/.ssh/{name}")).ok();
        world.sh(&format!("ssh-add ~/.ssh/{name}")).ok();
        agent
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The user's gpg key, with which git must sign. Dropping it stops its gpg-agent.
struct GpgKey<'a>(&'a World);

impl<'a> GpgKey<'a> {
    fn new(world: &'a World) -> Self {
        // With the default directory, gpg would share the agent of whoever runs the test.
        world.set_env("GNUPGHOME", world.home.join(".gnupg/test"));
        let key = Self(world);
        let setup = "set -e; mkdir -pm700 $GNUPGHOME; git config --global commit.gpgsign true
            for id in 'Test <test@example.com>' 'Other <other@example.com>'; do
                gpg -q --batch --passphrase '' --quick-gen-key \"$id\" ed25519 sign never
            done";
        world.sh(setup).ok();
        key
    }
}

impl Drop for GpgKey<'_> {
    fn drop(&mut self) {
        self.0.sh("gpgconf --kill gpg-agent");
    }
}
