//! The released presets do not come to bring the user's caches or registries.

use super::versions;
use crate::harness::{CANARY, World};

#[test]
fn a_released_approval_gains_no_cache_registry_or_token() {
    let world = World::new();
    let (released, current) = versions(&world);
    let caches = [".npm/_cacache", ".cache/pip", ".cargo/registry", "go/pkg/mod"];
    caches.iter().for_each(|cache| _ = world.write(format!("home/{cache}/entry"), CANARY));
    let npmrc = format!("registry=https://npm.corp.test/\n//npm.corp.test/:_authToken={CANARY}\n");
    world.write("home/.npmrc", &npmrc);
    world.write("project/package.json", "{}");
    world.skill("old", Some("uses: [workspace, npm, pypi, cargo, go]"));
    released.skilljail(&["approve", "old", "--yes"]).ok();
    let script = "env; grep -rs '' ~/.npm ~/.cache ~/.cargo ~/go /run/skilljail/{data,settings}";

    current.jailed("old", script).says("HOME=").never_says(CANARY).never_says("corp.test");
    current.skilljail(&["why", "old", "net", "npm.corp.test"]).fails();

    current.skilljail(&["grant", "old", "use", "npm-user", "--yes"]).ok();
    current.jailed("old", script).says(CANARY).says("corp.test").never_says("_authToken");
}
