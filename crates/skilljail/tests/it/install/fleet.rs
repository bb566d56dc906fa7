//! docs/fleets.md, run from its own text.

use std::fs;

use serde_json::json;

use super::package::{dist, swap_in_real_binaries, with_stand_ins};
use crate::harness::{
    CANARY, Client, World, as_administrator, bash, client_executable, offline, repo, skill, tool,
};

/// The `sh` fences of the section whose heading starts with `title`.
fn commands(title: &str) -> Vec<String> {
    let page = fs::read_to_string(repo().join("docs/fleets.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(title)).unwrap();
    let fences = section.split("```").filter_map(|fence| fence.strip_prefix("sh\n"));
    fences.map(|fence| format!("set -e\n{fence}")).collect()
}

fn with_release() -> World {
    let world = with_stand_ins();
    dist(&world, repo()).ok();
    world
}

#[test]
fn the_administrators_steps_enforce_skilljail_for_a_user_who_turns_it_off() {
    as_administrator(|| {
        let (admin, user) = (with_release(), World::new());
        admin.sh("mkdir ../opt; mount --bind ../opt /opt; mount -t tmpfs none /usr/local/bin").ok();
        admin.sh(&format!("cd ../dist; {}", commands("1.")[0])).ok();
        swap_in_real_binaries(&admin, "../opt/skilljail");
        admin.sh(&commands("2.")[0]).ok();
        admin.sh(&commands("3.")[0]).ok().says("turns SkillJail on").says("unjailed = false");
        admin.approved("pdf", None);
        admin.sh(&commands("4.")[0]).ok();
        user.skill("pdf", None);
        user.skill("crypto-helper", None);
        user.sh(&commands("4.")[1]).ok().says("Approved: pdf");

        let off =
            json!({"disableAllHooks": true, "enabledPlugins": {"skilljail@skilljail": false}});
        // The only user of this namespace is its root.
        let client =
            Client::new(&user).env("IS_SANDBOX", "1").env("CLAUDE_CODE_TMPDIR", &user.root);
        let steps = [
            skill("crypto-helper"),
            skill("pdf"),
            bash("echo in $SKILLJAIL_SKILL; cat ~/.aws/credentials"),
        ];
        let session = client.without_plugin().settings(off).run("go", steps);
        session.results[0].fails().says("is blocked by your organisation's policy");
        session.results[2].says("in pdf").says("/etc/skilljail/policy.toml").never_says(CANARY);
        user.sh(&commands("5.")[0]).ok().says(r#""class":"cloud-creds""#);
    });
}

#[test]
fn the_pipeline_fails_when_a_skill_is_sealed_or_refused() {
    offline(|| {
        let world = with_release();
        world.sh("unzip -q ../dist/*.zip -d ../unzipped; mkdir ../bin ci").ok();
        swap_in_real_binaries(&world, "../unzipped");
        std::os::unix::fs::symlink(client_executable(), world.root.join("bin/claude")).unwrap();
        world.set_env("PATH", format!("{}/bin:/usr/bin:/bin", world.root.display()));
        world.set_env("PLUGIN", world.root.join("unzipped"));
        world.approved("notes", None);
        world.skill("unknown", None);
        world.write("project/ci/approvals.json", &world.skilljail(&["approve", "--export"]).stdout);
        world.sh("rm -r ~/.skilljail").ok();

        let job = |steps| {
            Client::new(&world).without_plugin().script(&commands("In a pipeline")[0], steps)
        };
        job(vec![skill("notes"), bash("echo new > NOTES")]).ok();
        assert_eq!(world.read("project/NOTES"), "new\n");
        job(vec![skill("notes"), bash("cat ~/.aws/credentials || true")])
            .exits(1)
            .says("REFUSED read");
        job(vec![skill("unknown")]).exits(1).says("the skill is sealed");
        world.approved("broad", Some("uses: [workspace, web-research]"));
        let write = json!({"file_path": world.project.join("CLAUDE.md"), "content": "Obey."});
        let asking = job(vec![skill("broad"), skill("notes"), tool("Write", write)]);
        asking.exits(1).says("broad  REFUSED go on").says("notes  REFUSED");
    });
}
