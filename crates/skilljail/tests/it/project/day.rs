//! A day's work on a Node project, through five skills of one plugin, with its dialogs counted.

use serde_json::json;

use super::{agreeing, assert_dialogs, browse};
use crate::harness::{CANARY, MARKER, Server, World, bash, computed, offline, skill, tool};
use crate::session::script::write_kit;

const TEST: &str = "fetch(`http://${new URL(process.env.DATABASE_URL).host}`).then(r => r.text())
  .then(rows => console.log(rows, require('dep/package.json').version, process.env.NODE_ENV, process.env.REGION))";
const SERVER: &str =
    "require('http').createServer((_, r) => r.end('the app')).listen(process.env.PORT)";

#[test]
fn the_first_day_takes_two_dialogs_and_the_second_none() {
    offline(|| {
        let (world, database) = (World::new(), Server::start());
        let kit = write_kit(&world, 5);
        world.write("package/package.json", r#"{"name": "dep", "version": "1.0.0"}"#);
        let registry =
            Server::answering(&world.sh("tar -C .. -c package/package.json").ok().stdout);
        let host = format!("127.0.0.1:{}", registry.port);
        let package = json!({
            "dependencies": {"dep": format!("http://{host}/dep.tar")},
            "scripts": {"test": "node --env-file=../../.env test.js", "dev": "node --env-file=../../.env server.js"},
        });
        world.write("project/package.json", &package.to_string());
        world.write("project/test.js", TEST);
        world.write("project/server.js", SERVER);
        world.write("project/.gitignore", ".env\nnode_modules\n.worktrees\n");
        let url = format!("postgres://app@localhost:{}/app", database.port);
        world
            .write("project/.env", &format!("PORT=4100\nDATABASE_URL={url}\nAPI_TOKEN={CANARY}\n"));
        world.sh("git init -q && git add -A && git commit -qm first").ok();
        world.set_env("NODE_ENV", "test");
        world.set_env("REGION", "north");

        let day = |name: &str, is_first: bool| {
            let install = || bash("npm install --no-audit --fetch-retries=0");
            let plan = json!({"file_path": world.project.join(format!("{name}.md")), "content": "A plan."});
            let mut steps = vec![skill("kit:s1"), tool("Write", plan), skill("kit:s2")];
            steps.push(bash(&format!(
                "git worktree add -q .worktrees/{name} -b {name} && cd .worktrees/{name}"
            )));
            if is_first {
                steps.extend([install(), bash(&format!("skilljail request net {host} --always"))]);
            }
            steps.extend([
                install(),
                skill("kit:s3"),
                bash("npm test"),
                skill("kit:s4"),
                bash("npm run dev >/tmp/log 2>&1 & until curl -s localhost:4100; do sleep 0.05; done"),
                computed(|_| {
                    browse(&world, 4100).ok().says("the app");
                    skill("kit:s5")
                }),
                bash("pkill -f server.js; git add -A && git commit -qm work && git log -1 --format=%s"),
            ]);
            let session = agreeing(&world).plugin_dir(&kit).run("build it", steps);
            let [.., tests, _, _, _, commit] = &session.results[..] else { panic!("{session}") };
            tests.ok().says(&format!("{MARKER} 1.0.0 test north"));
            commit.ok().says("work");
            assert!(!session.told_model(CANARY));
            session
        };
        let first = day("monday", true);
        assert_dialogs(&first, &["this project needs", "from now on, in this project"]);
        assert_dialogs(&day("tuesday", false), &[]);
    });
}
