//! The user's caches and registries come along, and stay as they were.

use super::registry::Registry;
use super::{SKILL, home_listing, works};
use crate::harness::{CANARY, MARKER, Server, World, offline};

/// A skill with no manifest, in a project whose drafted profile is approved.
fn with_draft(world: &World) -> String {
    world.approved(SKILL, None);
    world.skilljail(&["project", "approve", "--yes"]).ok().stdout.clone()
}

/// `fill` leaves a package in the user's cache. Once `clean` has run, `install` can get it nowhere else.
fn installs_from_the_users_cache(fill: &str, clean: &str, install: &str) {
    let world = World::new();
    world.set_env("REGISTRY_URL", format!("http://{}", Registry::start(&world).address));
    world.sh(&format!("set -e; {fill}\n{clean}")).ok();
    with_draft(&world);
    let before = home_listing(&world);
    world.jailed(SKILL, &format!("set -e; {install}")).ok().says(MARKER);
    assert_eq!(home_listing(&world), before);
}

#[test]
fn npm_installs_from_the_users_cache() {
    let fill = "echo {} > package.json; npm install --registry $REGISTRY_URL --no-audit greeting";
    let install = "npm ci --offline --no-audit; node_modules/.bin/greeting";
    offline(|| installs_from_the_users_cache(fill, "rm -r node_modules", install));
}

#[test]
fn uv_installs_from_the_users_cache() {
    let fill = r#"printf '[project]\nname = "app"\nversion = "1"\n' > pyproject.toml
        uv add --default-index $REGISTRY_URL/simple greeting"#;
    let install = "uv sync --offline --frozen; .venv/bin/greeting";
    offline(|| installs_from_the_users_cache(fill, "rm -r .venv", install));
}

#[test]
fn after_a_jailed_pnpm_add_the_users_store_is_unchanged_and_their_pnpm_works() {
    offline(|| {
        let world = World::new();
        let address = Registry::start(&world).address;
        world.write("home/.npmrc", &format!("registry=http://{address}/\n"));
        world.sh("echo {} > package.json; pnpm add greeting").ok();
        assert!(with_draft(&world).contains(&address));
        // Removing the project's hard link to a file in the store changes that file's ctime.
        let list = r"find ~ -mindepth 1 -name .skilljail -prune -o -printf '%p %s %m %T@\n' | sort";
        let before = world.sh(list).ok().stdout.clone();

        let script =
            "pnpm add again@npm:greeting && rm -r node_modules && pnpm install --offline &&
            echo '// changed' >> node_modules/greeting/cli.js &&
            find ~/.local/share/pnpm/store/*/files -type f -delete";
        works(&world, script);

        assert_eq!(world.sh(list).stdout, before);
        assert_eq!(world.sh("ls -A").stdout, "node_modules\npackage.json\npnpm-lock.yaml\n");
        world.sh("pnpm remove greeting").ok();
    });
}

#[test]
fn a_hard_link_from_the_users_store_cannot_be_changed() {
    let world = World::new();
    let stored = world.write("home/.local/share/pnpm/store/v10/files/00/a", "the user's own");
    world.sh(&format!("mkdir node_modules; ln {} node_modules/a.js", stored.display())).ok();
    world.approved(SKILL, Some("uses: [workspace, pnpm]"));

    world.jailed(SKILL, "echo changed >> node_modules/a.js").fails().says("a hard link");
    works(&world, &format!("ln {} b.js 2>&1 || true", stored.display())).says("cross-device");
    assert_eq!(world.read(&stored), "the user's own");
    world.sh("echo changed >> node_modules/a.js").ok();
    assert_ne!(world.read(&stored), "the user's own");
}

#[test]
fn a_layer_lasts_and_is_seen_by_no_other_project_or_tight_skill() {
    let world = World::new();
    world.write("home/.m2/repository/a.jar", "original");
    world.approved(SKILL, Some("uses: [workspace, maven]"));
    world.approved("tight", Some("uses: [maven, coreutils]\nexec: {shell: true}"));
    let read = "cat ~/.m2/repository/a.jar";

    works(&world, "echo changed > ~/.m2/repository/a.jar");
    works(&world, read).says("changed");
    world.jailed("tight", read).ok().says("original");
    world.sh(read).says("original");
    let elsewhere = format!(
        "mkdir ../other; cd ../other; {} run --skill {SKILL} -- {read}",
        crate::harness::binary("skilljail").display()
    );
    world.sh(&elsewhere).ok().says("original");
    world.skilljail(&["why", SKILL, "write", "~/.m2/repository/a.jar"]).fails();
}

#[test]
fn with_no_mounts_a_write_to_a_cache_fails_and_says_why() {
    let world = World::new();
    world.write("home/.skilljail/config.toml", "jail.backend = \"landlock\"\n");
    world.write("home/.m2/repository/a.jar", "original");
    world.approved(SKILL, Some("uses: [workspace, maven]"));
    let ran = world.jailed(SKILL, "cd ~/.m2/repository; cat a.jar; echo changed > a.jar");
    ran.fails().says("original").says("no private layer").never_says("To allow it");
}

#[test]
fn a_variable_cannot_pass_off_private_files_as_a_cache() {
    let world = World::new();
    world.write("home/Documents/notes", CANARY);
    world.write("home/.aws/cache/download/a", "");
    world.approved(SKILL, Some("uses: [workspace, go-user]"));
    for (dir, file) in [("Documents", "notes"), (".aws", "credentials")] {
        world.set_env("GOMODCACHE", world.home.join(dir));
        let script = format!("cat ~/{dir}/{file} $GOMODCACHE/{file}");
        world.sh(&script).says(CANARY);
        world.jailed(SKILL, &script).fails().never_says(CANARY);
    }
}

#[test]
fn a_registrys_token_is_sent_only_once_it_is_granted_and_is_never_seen() {
    offline(|| {
        for (project_file, file, text, command) in [
            (
                "package.json",
                ".npmrc",
                "@corp:registry=http://HOST/\n//HOST/:_authToken=TOKEN\nother=TOKEN\n",
                "cat $npm_config_userconfig; npm view @corp/a; false",
            ),
            (
                "requirements.txt",
                ".config/pip/pip.conf",
                "[global]\nindex-url = http://me:TOKEN@HOST/simple # TOKEN\npassword = TOKEN\n",
                "cat $PIP_CONFIG_FILE; pip download a",
            ),
        ] {
            let (world, server) = (World::new(), Server::answering("{}"));
            let host = format!("127.0.0.1:{}", server.port);
            world.write(
                world.home.join(file),
                &text.replace("HOST", &host).replace("TOKEN", CANARY),
            );
            world.write(world.project.join(project_file), "{}");
            world.write("project/.npmrc", "@other:registry=https://planted.example/\n");
            let draft = with_draft(&world);
            assert!(draft.contains(&host) && !draft.contains("planted"), "{draft}");
            let logins = || {
                let heads = server.requests().join("\n").to_lowercase();
                heads
                    .lines()
                    .filter(|it| it.starts_with("authorization"))
                    .map(String::from)
                    .collect()
            };

            let first = world.jailed(SKILL, command);
            first.fails().never_says(CANARY);
            let sent: Vec<String> = logins();
            assert!(!server.requests().is_empty() && sent.is_empty(), "{first}");
            super::advice::follow(&world, &first, "secret");
            world.jailed(SKILL, &format!("env; {command}")).never_says(CANARY);
            let jailed: Vec<String> = logins();
            world.sh(command);
            let all: Vec<String> = logins();
            assert!(!jailed.is_empty() && all.len() > jailed.len());
            assert!(all.iter().all(|login| *login == jailed[0]), "{all:?}");
        }
    });
}

#[test]
fn a_registrys_token_is_no_source_for_a_secret_at_another_host() {
    let world = World::new();
    world.write("home/.npmrc", &format!("//npm.corp.test/:_authToken={CANARY}\n"));
    let name = "NPM_TOKEN_NPM_CORP_TEST";
    for (host, source) in [("npm.corp.test:443", "~/.npmrc"), ("other.test:443", "no value")] {
        let secret = format!("env: {{secret: [{{name: {name}, hosts: ['{host}']}}]}}");
        world.approved(SKILL, Some(&format!("uses: [npm-user]\n{secret}")));
        world.skilljail(&["why", SKILL, "secret", name]).says(source);
    }
}

#[test]
fn the_draft_passes_the_plain_variables_that_direnv_and_mise_have_set() {
    let world = World::new();
    world.write("project/.envrc", &format!("export STAGE=test\nexport API_TOKEN={CANARY}\n"));
    world.write("project/.mise.toml", "[env]\nZONE = \"north\"\n");
    for (name, value) in [("STAGE", "test"), ("ZONE", "north"), ("API_TOKEN", CANARY)] {
        world.set_env(name, value);
    }
    with_draft(&world);
    works(&world, "env").says("STAGE=test").says("ZONE=north").never_says(CANARY);
}
