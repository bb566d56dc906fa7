//! Package managers, with caches that are the skill's own.

use super::registry::Registry;
use super::{Base, SKILL, agreeing, home_listing, works};
use crate::harness::{MARKER, World, bash, offline, skill};

/// Runs `script`, which installs `greeting` from `$REGISTRY` and starts it, in two fresh projects.
fn installs_and_then_uses_its_own_cache(preset: &str, script: &str) {
    for base in Base::BOTH {
        let world = World::new();
        let registry = Registry::start(&world);
        let address = &registry.address;
        world.approved(
            SKILL,
            Some(&format!("{}net: {{allow: ['{address}']}}", base.manifest(preset))),
        );
        for cache in [".cache/pip", ".cache/uv", ".npm/_cacache"] {
            world.write(format!("home/{cache}/entry"), "the user's own");
        }
        let (before, script) =
            (home_listing(&world), format!("set -e; REGISTRY={address}\n{script}"));

        works(&world, &script).says(MARKER);
        let downloads = registry.downloads();
        assert!(downloads > 0);
        world.sh("find . -mindepth 1 -delete").ok();
        works(&world, &script).says(MARKER);

        assert_eq!(registry.downloads(), downloads, "the private cache did not last");
        assert_eq!(home_listing(&world), before);
    }
}

#[test]
fn pip_installs_into_a_virtual_environment() {
    // pip caches plain HTTP only from a host that it is told to trust.
    let script = "python3 -m venv --without-pip .venv
        pip --python .venv/bin/python install -i http://$REGISTRY/simple --trusted-host $REGISTRY greeting
        .venv/bin/greeting";
    offline(|| installs_and_then_uses_its_own_cache("pypi", script));
}

#[test]
fn pip_with_no_virtual_environment_installs_for_the_skill_alone() {
    let script = "pip install -i http://$REGISTRY/simple --trusted-host $REGISTRY greeting
        python3 -c 'import greeting'; greeting";
    offline(|| installs_and_then_uses_its_own_cache("pypi", script));
}

#[test]
fn uv_installs_into_a_virtual_environment_and_runs_a_tool() {
    let script = "export UV_DEFAULT_INDEX=http://$REGISTRY/simple
        uv venv; uv pip install greeting; .venv/bin/greeting
        uvx greeting; uv tool install greeting; greeting";
    offline(|| installs_and_then_uses_its_own_cache("pypi", script));
}

#[test]
fn npm_installs_into_the_project_and_globally() {
    let script = "export npm_config_registry=http://$REGISTRY
        echo {} > package.json; npm install greeting; npx greeting
        npm install --global greeting; greeting";
    offline(|| installs_and_then_uses_its_own_cache("npm", script));
}

#[test]
fn the_request_for_a_refused_registry_grants_its_preset() {
    offline(|| {
        let world = World::new();
        world.approved(SKILL, None);
        let steps = [
            skill(SKILL),
            bash("npm view --fetch-retries=0 greeting"),
            bash("skilljail request use npm"),
            bash("npm config get prefix"),
        ];
        let session = agreeing(&world).run("go", steps);
        session.results[1].fails().says("skilljail request use npm");
        assert!(session.dialogs[0].reason.contains("from registry.npmjs.org"), "{session}");
        session.results[3].ok().says("/run/skilljail/data/npm/global");
    });
}

#[test]
fn a_skill_installs_into_a_private_copy_of_itself_and_its_hash_holds() {
    let world = World::new();
    let folder = world.skill(SKILL, Some("uses: [workspace, npm]"));
    world.write("project/dep/package.json", r#"{"name": "dep", "version": "1.0.0"}"#);
    world.write("project/dep/index.js", "module.exports = 'installed'");
    world
        .sh(&format!(
            "npm pack --silent --offline --cache ../cache ./dep --pack-destination {}",
            folder.display()
        ))
        .ok();
    world.write(
        folder.join("scripts/package.json"),
        r#"{"dependencies": {"dep": "file:../dep-1.0.0.tgz"}}"#,
    );
    world.write(folder.join("scripts/main.js"), "console.log(require('dep'))");
    world.skilljail(&["approve", SKILL, "--yes"]).ok();

    works(&world, "cd $CLAUDE_SKILL_DIR/scripts && npm install --offline --no-audit");
    works(&world, "node $CLAUDE_SKILL_DIR/scripts/main.js").says("installed");
    world.jailed(SKILL, "echo >> $CLAUDE_SKILL_DIR/scripts/main.js").fails().says("read-only");
    assert!(!folder.join("scripts/node_modules").exists());
    world.skilljail(&["check", SKILL]).ok().says("The skill is approved.");
}
