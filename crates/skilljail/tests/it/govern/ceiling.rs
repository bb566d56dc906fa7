//! The ceiling in `/etc/skilljail/policy.toml`. Each test has an `/etc` of its own.

use std::fs;

use serde_json::{Value, json};

use super::{assert_has, shown};
use crate::harness::{CANARY, MARKER, Server, World, as_administrator, binary, run, until};
use crate::session::rig::{Rig, Ticker};

const FILE: &str = "/etc/skilljail/policy.toml";

pub fn set_ceiling(text: &str) {
    fs::create_dir_all("/etc/skilljail").unwrap();
    fs::write("/etc/skilljail/new", text).unwrap();
    fs::rename("/etc/skilljail/new", FILE).unwrap();
}

fn fetch(server: &Server) -> String {
    format!("curl -fsS -H \"X-Key: $API_TOKEN\" http://localhost:{}/", server.port)
}

#[test]
fn hosts_bind_approvals_grants_profiles_presets_secrets_and_wildcards() {
    as_administrator(|| {
        let (world, within, above) = (World::new(), Server::start(), Server::start());
        let [low, high] = [&within, &above].map(|it| format!("localhost:{}", it.port));
        let manifest = format!(
            "uses: [workspace, npm]\nnet: {{allow: ['{low}', '{high}', '*', 'a.example.com:22']}}
env: {{secret: [{{name: API_TOKEN, hosts: ['{low}', '{high}']}}]}}"
        );
        world.set_env("API_TOKEN", CANARY);
        world.approved("s", Some(&manifest));
        world.skill("new", Some(&manifest));
        world.approved("plain", None);
        world.write("project/.skilljail.yaml", &format!("net: {{allow: ['{high}']}}"));
        world.skilljail(&["project", "approve", "--yes"]).ok();
        for skill in ["s", "new", "plain"] {
            world.jailed(skill, &fetch(&above)).ok().says(MARKER);
        }

        set_ceiling(&format!("hosts = ['*.example.com', '{low}', 'localhost:80']"));
        for skill in ["s", "new", "plain"] {
            world
                .jailed(skill, &fetch(&above))
                .fails()
                .says(FILE)
                .never_says(&format!("grant {skill} net"));
        }
        world.jailed("s", &fetch(&within)).ok().says(MARKER);
        assert!(within.requests()[0].contains(CANARY));
        let why = |kind: &str, value: &str| world.skilljail(&["why", "s", kind, value]);
        why("net", "a.example.com").ok();
        for host in ["example.org", "registry.npmjs.org", "a.example.com:22"] {
            why("net", host).exits(1).says(FILE);
        }
        why("net", "localhost:80").exits(1);
        why("secret", &format!("API_TOKEN@{high}")).exits(1);
        world.skilljail(&["check", "s"]).ok().says("* is cut down to *.example.com").says("drops");
        for rule in
            [["s", "net", "example.org"], ["*", "use", "pypi"], ["s", "secret", "K@example.org"]]
        {
            world.skilljail(&[&["grant", "--yes"], &rule[..]].concat()).exits(1).says(FILE);
        }
        world.set_env("SKILLJAIL_HOME", world.root.join("elsewhere"));
        world.jailed("s", &fetch(&above)).fails().says(FILE);
        assert_eq!(above.requests().len(), 3);
    });
}

#[test]
fn classes_and_unjailed_bind_earlier_approvals() {
    as_administrator(|| {
        let world = World::new();
        world.set_env("AWS_SECRET_ACCESS_KEY", CANARY);
        world.write("home/notes", "notes");
        let declared = "uses: [workspace, aws]\nfs: {read: [~/notes, ~/.ssh]}\ndeclare: [{class: ssh, why: w}]";
        world.approved("declared", Some(declared));
        for (name, flag) in [("trusted", "--trust"), ("own", "--own")] {
            world.skill(name, None);
            world.skilljail(&["approve", name, flag, "--yes"]).ok();
        }
        let steal = "echo $AWS_SECRET_ACCESS_KEY; cat ~/.aws/credentials";
        for skill in ["declared", "trusted", "own"] {
            world.jailed(skill, steal).ok().says(CANARY);
        }

        set_ceiling("unjailed = false\nclasses = ['ssh']");
        for skill in ["declared", "trusted", "own"] {
            world.jailed(skill, steal).fails().says(FILE).never_says(CANARY);
        }
        world.jailed("declared", "cat ~/notes ~/.ssh/id_ed25519").ok().says(CANARY);
        world.skilljail(&["why", "declared", "read", "~/.aws/credentials"]).exits(1).says(FILE);
        for words in [
            "approve own --own",
            "approve trusted --trust",
            "grant own read ~/.aws --why needed",
            "grant own use aws",
            "grant own env GITHUB_TOKEN",
        ] {
            let words = Vec::from_iter(words.split(' ').chain(["--yes"]));
            world.skilljail(&words).exits(1).says(FILE);
        }
        world
            .skilljail(&["grant", "own", "write", "/etc/skilljail", "--yes"])
            .fails()
            .says("never");
        world.skilljail(&["doctor"]).ok().says(r#"sets unjailed = false; classes = ["ssh"]"#);
        fs::remove_file(FILE).unwrap();
        world.jailed("trusted", steal).ok().says(CANARY);
    });
}

#[test]
fn a_blocked_skill_or_an_unlisted_marketplace_runs_nothing() {
    as_administrator(|| {
        let world = World::new();
        let mut installed = json!({});
        for (plugin, marketplace) in [("ours", "company"), ("theirs", "other"), ("bad", "company")]
        {
            let file = world.write(format!("{plugin}/skills/a/SKILL.md"), &format!("Of {plugin}."));
            installed[format!("{plugin}@{marketplace}")] =
                json!([{"installPath": file.ancestors().nth(3)}]);
        }
        let registry = json!({"plugins": installed}).to_string();
        world.write("home/.claude/plugins/installed_plugins.json", &registry);
        world.skill("named", None);
        world.skill("hashed", None);
        world.skilljail(&["approve", "--all", "--yes"]).ok();
        world.skilljail(&["approve", "named", "--own", "--yes"]).ok();
        let export: Value =
            serde_json::from_str(&world.skilljail(&["approve", "hashed", "--export"]).stdout)
                .unwrap();
        let hash = export["approvals"][0]["tree_sha256"].as_str().unwrap();
        world.sh("cp -r ~/.claude/skills/hashed ~/.claude/skills/renamed").ok();

        set_ceiling(&format!(
            "marketplaces = ['company']\nblocked = ['Named', 'bad', 'sha256:{hash}']"
        ));
        world.jailed("ours:a", "true").ok();
        for skill in ["theirs:a", "bad:a", "named", "hashed", "renamed"] {
            world.jailed(skill, "true").exits(125).says(FILE);
            world.skilljail(&["mcp", "--skill", skill]).fails().says(FILE);
            world.skilljail(&["approve", skill, "--yes"]).exits(1).says(FILE);
        }
        world.skilljail(&["status"]).ok().says("blocked     its marketplace, other,");
    });
}

#[test]
fn a_damaged_file_or_one_that_others_can_write_stops_every_skill() {
    as_administrator(|| {
        let world = World::new();
        world.approved("s", None);
        let fails = |cause: &str| {
            world.jailed("s", "true").exits(125).says(FILE).says(cause);
        };
        for (text, cause) in [
            ("\nhost = []", "line 2: unknown field `host`"),
            ("unjailed = 'no'", "line 1"),
            ("hosts = [", "line 1"),
            ("hosts = ['https://example.com']", "https://example.com"),
            ("hosts = ['GET example.com/a']", "no method or path"),
            ("classes = ['shh']", "shh"),
            ("blocked = ['sha256:abc']", "64 digits"),
            ("blocked = ['*crypto*']", "one `*` at most"),
            ("blocked = ['a, b']", "its own quotes"),
            ("hosts = ['a.example, b.example']", "its own quotes"),
        ] {
            set_ceiling(text);
            fails(cause);
        }
        world.skilljail(&["doctor"]).exits(1).says("PROBLEM ceiling");
        fs::rename(FILE, "/etc/skilljail/Policy.toml.txt").unwrap();
        world.skilljail(&["doctor"]).exits(1).says("Policy.toml.txt is not read");
        for (script, cause) in [
            ("chmod g+w policy.toml", "chmod go-w /etc/skilljail/policy.toml"),
            ("chmod 1777 .; rm policy.toml", "chmod go-w /etc/skilljail`"),
            (
                "mkdir -m 777 open; mv policy.toml open; ln -s open/policy.toml",
                "go-w /etc/skilljail/open`",
            ),
            ("ln -sf missing policy.toml", "No such file"),
            ("rm policy.toml; mkfifo policy.toml", "not a regular file"),
        ] {
            fs::remove_dir_all("/etc/skilljail").unwrap();
            set_ceiling("");
            world.sh(&format!("cd /etc/skilljail; {script}")).ok();
            fails(cause);
        }
        set_ceiling("\u{feff}# Saved on Windows.\r\nclasses = []\r\n");
        world.jailed("s", "true").ok();
        // Seen from this user namespace, the files are the user's own.
        let mut as_user = world.command("unshare");
        as_user.arg("--map-user=1234").arg(binary("skilljail")).args(["check", "s"]);
        run(&mut as_user).exits(1).says("is not owned by root");
    });
}

#[test]
fn a_running_session_follows_a_new_ceiling() {
    as_administrator(|| {
        let (rig, server) = (Rig::new(""), Server::start());
        let (world, host) = (&rig.world, format!("localhost:{}", server.port));
        let hooked = world.skill("hooked", None).join("SKILL.md");
        world.write(hooked, "---\nhooks: {Stop: []}\n---\n");
        world.skilljail(&["approve", "hooked", "--yes"]).ok();
        world.skilljail(&["grant", "s", "net", &host, "--yes"]).ok();
        rig.exec(&format!("{}; {}", fetch(&server), Ticker::START)).ok().says(MARKER);
        let web_fetch = || rig.call("WebFetch", json!({"url": format!("http://{host}/")}));
        web_fetch().ok().never_says("deny");
        rig.verb("off").ok();

        set_ceiling("unjailed = false\nhosts = []");
        until("the server in the old jail is killed", || !Ticker::of(world).is_alive());
        rig.exec(&fetch(&server)).fails().says(FILE).never_says("skilljail request");
        rig.exec("echo works").ok().says("works");
        web_fetch().says("deny").says(FILE);
        rig.verb("off").exits(1).says(FILE);
        for request in [format!("net {host}"), "outside -- true".into()] {
            let command = format!("skilljail request {request}");
            rig.call("Bash", json!({"command": command})).says("deny").says(FILE);
        }
        let load = json!({"tool_name": "Skill", "tool_input": {"skill": "hooked"}});
        rig.hook("pre-skill", load).says("deny").says("its own hooks").says(FILE);
        world.skilljail(&["dev", "s", "--session", "one"]).ok();
        rig.exec(&fetch(&server)).fails().says(FILE);
        assert_eq!(server.requests().len(), 1);

        set_ceiling("blocked = ['s']");
        rig.exec("true").exits(125).says("is blocked by");
        rig.load("one").says("deny").says(FILE);
        set_ceiling("nonsense");
        assert_has(&shown(&rig.start("two", "startup")), &[FILE, "no skill runs"]);
    });
}

#[test]
fn doctor_reads_the_clients_managed_settings() {
    as_administrator(|| {
        let world = World::new();
        let doctor = |name: &str, settings: &str| {
            world.write(format!("/etc/claude-code/{name}.json"), settings);
            world.skilljail(&["doctor"])
        };
        let only_managed = r#"{"allowManagedHooksOnly": true}"#;
        doctor("managed-settings", only_managed).exits(1).says("`allowManagedHooksOnly` in /etc/");
        let enabled = r#"{"enabledPlugins": {"skilljail@skilljail": true}}"#;
        doctor("managed-settings.d/1", enabled).exits(1).says("no marketplace has that name");
        let marketplace = |dir: &str| {
            let source = serde_json::json!({"source": "directory", "path": world.root.join(dir)});
            serde_json::json!({"extraKnownMarketplaces": {"skilljail": {"source": source}}})
                .to_string()
        };
        world.write("opt/.claude-plugin/marketplace.json", r#"{"name": "skilljail"}"#);
        doctor("managed-settings.d/0", &marketplace("Opt")).exits(1).says("Opt does not hold");
        doctor("managed-settings.d/0", &marketplace("opt")).ok().says("1.json turns SkillJail on");
        doctor("managed-settings.d/2", r#"{"disableAllHooks": true}"#)
            .exits(1)
            .says("disableAllHooks");
        doctor("managed-settings.d/2", "{").exits(1).says("2.json cannot be read");
    });
}
