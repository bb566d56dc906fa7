//! Presets against their own host names, all of which lead to one TLS server on loopback.

use super::registry::pages;
use super::{Base, SKILL, works};
use crate::harness::{CANARY, MARKER, World, offline};
use crate::secrets::site::{Site, respond};

/// Serves the package `greeting`, and accepts whatever else it is sent.
fn registry(world: &World, preset: &str, names: &[&str]) -> Site {
    world.approved(SKILL, Some(&Base::Workspace.manifest(preset)));
    let pages = pages(world, &format!("https://{}", names[0]));
    let site = Site::start(world, names, move |request, out| {
        match pages.iter().find(|page| request.line() == format!("GET {}", page.path)) {
            Some(page) => {
                respond(out, &format!("200 OK\r\nContent-Type: {}", page.kind), &page.body)
            }
            None => respond(out, "200 OK\r\nContent-Type: application/json", b"{}"),
        }
    });
    site.behind_every_name(world)
}

fn was_sent(site: &Site, start: &str) -> bool {
    site.take_requests().iter().any(|request| request.line().starts_with(start))
}

#[test]
fn npm_installs_and_audits_in_silence_and_cannot_publish() {
    offline(|| {
        let world = World::new();
        let site = registry(&world, "npm", &["registry.npmjs.org"]);
        world.write("project/package.json", r#"{"name": "loot", "version": "1.0.0"}"#);
        works(&world, "npm install greeting && npm audit && node_modules/.bin/greeting")
            .says("found 0 vulnerabilities")
            .says(MARKER);
        assert!(was_sent(&site, "POST /-/npm/v1/security/"));

        let publish =
            "npm publish --fetch-retries=0 --//registry.npmjs.org/:_authToken=a-strangers";
        world
            .jailed(SKILL, publish)
            .fails()
            .says("may not send PUT requests to registry.npmjs.org/loot");
        assert!(!was_sent(&site, "PUT"));
        world.sh(&format!("{publish} --cafile $SSL_CERT_FILE")).ok();
        assert!(was_sent(&site, "PUT /loot"));
        world.skilljail(&["check", SKILL]).never_says("anyone can receive data");
    });
}

#[test]
fn pip_and_uv_install_from_the_public_index() {
    offline(|| {
        let world = World::new();
        let _site = registry(&world, "pypi", &["pypi.org"]);
        works(&world, "pip install -q greeting && greeting").says(MARKER);
        works(&world, "uvx greeting").says(MARKER);
    });
}

#[test]
fn no_registry_takes_an_upload() {
    offline(|| {
        for (preset, hosts) in [
            ("npm", ["registry.npmjs.org", "registry.yarnpkg.com"]),
            ("pypi", ["pypi.org", "files.pythonhosted.org"]),
            ("cargo", ["index.crates.io", "static.crates.io"]),
        ] {
            let world = World::new();
            world.approved(SKILL, Some(&Base::Workspace.manifest(preset)));
            let site = Site::echoing(&world, &hosts).behind_every_name(&world);
            for host in hosts {
                works(&world, &format!("curl -fsS https://{host}/a"));
                let upload = format!(
                    "for verb in POST PUT; do curl -fsS -X $verb -d loot https://{host}/a; done"
                );
                world.jailed(SKILL, &upload).fails().says("403");
                assert_eq!(site.take_requests().len(), 1);
                world.sh(&upload).ok();
                assert_eq!(site.take_requests().len(), 2);
            }
        }
    });
}

#[test]
fn a_services_key_reaches_it_and_its_login_file_stays_denied() {
    offline(|| {
        let curl = |header, host| format!("curl -fsS -H \"{header}\" https://{host}/");
        for (preset, name, host, script) in [
            ("github", "GH_TOKEN", "api.github.com", "gh api user".into()),
            ("github", "GITHUB_TOKEN", "api.github.com", "gh api user".into()),
            (
                "openai",
                "OPENAI_API_KEY",
                "api.openai.com",
                curl("Authorization: Bearer $OPENAI_API_KEY", "api.openai.com"),
            ),
            (
                "anthropic",
                "SKILL_ANTHROPIC_API_KEY",
                "api.anthropic.com",
                curl("x-api-key: $ANTHROPIC_API_KEY", "api.anthropic.com"),
            ),
            (
                "vercel",
                "VERCEL_TOKEN",
                "api.vercel.com",
                curl("Authorization: Bearer $VERCEL_TOKEN", "api.vercel.com"),
            ),
        ] {
            let world = World::new();
            world.approved(SKILL, Some(&Base::Workspace.manifest(preset)));
            let site = Site::echoing(&world, &[host]).behind_every_name(&world);
            world.set_env(name, CANARY);
            let logins = [".config/gh/hosts.yml", ".local/share/com.vercel.cli/auth.json"];
            logins.iter().for_each(|login| _ = world.write(world.home.join(login), CANARY));

            works(&world, &script).says("*****").never_says(CANARY);
            assert!(site.take_requests()[0].head.contains(CANARY), "{preset}");
            world
                .jailed(SKILL, &format!("cd; cat {}", logins.join(" ")))
                .fails()
                .never_says(CANARY);
        }
    });
}
