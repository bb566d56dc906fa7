//! Secrets, method and path rules, and the TLS that they need, with real clients in a real jail.

mod approval;
mod clients;
mod hiding;
mod rules;
pub mod site;
mod sources;
mod streams;

use crate::harness::{CANARY, Ran, World};
use site::Site;

const SKILL: &str = "s";
const LOOPBACK: [&str; 2] = ["localhost", "127.0.0.1"];

/// Gives the skill `host`, with the secret `KEY` for it.
fn give_secret(world: &World, host: &str) {
    let manifest = format!(
        "uses: [workspace]\nnet: {{allow: ['{host}']}}\nenv: {{secret: [{{name: KEY, hosts: ['{host}']}}]}}"
    );
    world.approved(SKILL, Some(&manifest));
}

/// The same for `site` on loopback, with the canary as the value. `url` in the project is its address.
fn with_secret(world: &World, site: Site) -> Site {
    give_secret(world, &format!("localhost:{}", site.port));
    world.write("project/url", &format!("https://localhost:{}", site.port));
    world.set_env("KEY", CANARY);
    site.trusted(world)
}

/// Asks the site with the secret as a bearer token.
const ASK: &str = r#"curl -sS -H "Authorization: Bearer $KEY" $(< url)"#;

/// Runs a script that must succeed, with nothing refused and the secret unseen.
#[track_caller]
fn works(world: &World, script: &str) -> Ran {
    let ran = world.jailed(SKILL, &format!("set -e\n{script}"));
    ran.ok().never_says("skilljail:").never_says(CANARY);
    ran
}

fn masked() -> String {
    "*".repeat(CANARY.len())
}
