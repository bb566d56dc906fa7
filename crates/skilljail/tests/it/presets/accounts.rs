//! Presets for services. No real client is run: these hold each to what its file says.

use skilljail_core::manifest::Manifest;

use super::{Base, SKILL, agreeing, works};
use crate::harness::{CANARY, MARKER, World, offline, skill};

/// Each preset that reads a login file, with a settings file beside it that could make its tool run code.
const LOGINS: [(&str, &str, &str); 4] = [
    ("aws", ".aws/credentials", ".aws/config"),
    ("gcloud", ".config/gcloud/credentials.db", ".config/gcloud/virtenv/bin/activate"),
    ("azure", ".azure/msal_token_cache.json", ".azure/cliextensions/a.py"),
    ("kubectl", ".kube/config", ".kube/config"),
];

const SECRETS: [(&str, &str); 6] = [
    ("github", "GH_TOKEN"),
    ("aws", "AWS_SECRET_ACCESS_KEY"),
    ("azure", "AZURE_CLIENT_SECRET"),
    ("vercel", "VERCEL_TOKEN"),
    ("openai", "OPENAI_API_KEY"),
    ("anthropic", "SKILL_ANTHROPIC_API_KEY"),
];

fn using(preset: &str, base: Base) -> World {
    let world = World::new();
    world.approved(SKILL, Some(&base.manifest(preset)));
    world
}

#[test]
fn every_preset_resolves_alone_and_allows_its_own_hosts_only() {
    let hosts = [
        ("git", "gitlab.com"),
        ("github", "api.github.com"),
        ("npm", "registry.npmjs.org"),
        ("pypi", "files.pythonhosted.org"),
        ("cargo", "static.crates.io"),
        ("go", "sum.golang.org"),
        ("aws", "sts.eu-west-1.amazonaws.com"),
        ("gcloud", "oauth2.googleapis.com"),
        ("azure", "management.azure.com"),
        ("vercel", "api.vercel.com"),
        ("openai", "api.openai.com"),
        ("anthropic", "api.anthropic.com"),
        ("huggingface", "cas-bridge.xethub.hf.co"),
        ("web-research", "example.com"),
    ];
    let world = World::new();
    for preset in skilljail_core::presets::names() {
        world.skill(preset, Some(&format!("uses: [{preset}]")));
        world.skilljail(&["check", preset]).ok();
        for (owner, host) in hosts {
            let used = Manifest::parse(&format!("uses: [{preset}]")).unwrap().presets_used();
            let allowed = used.iter().any(|it| it.text == owner) || preset == "web-research";
            world
                .skilljail(&["why", preset, "net", &format!("{host}:443")])
                .exits((!allowed).into());
        }
    }
}

#[test]
fn a_preset_reads_its_own_login_and_changes_no_settings() {
    for (preset, _, settings) in LOGINS {
        for base in Base::BOTH {
            let world = using(preset, base);
            world.write(world.home.join(settings), "");
            for (owner, login, _) in LOGINS {
                world.write(world.home.join(login), &format!("login-of-{owner}\n"));
            }
            let reads = LOGINS.map(|(_, login, _)| format!("echo \"$(< ~/{login})\""));
            let ran = world.jailed(SKILL, &reads.join("\n"));
            for (owner, ..) in LOGINS {
                assert_eq!(
                    ran.stdout.contains(&format!("login-of-{owner}")),
                    owner == preset,
                    "{ran}"
                );
            }
            world
                .jailed(SKILL, &format!("echo planted >> ~/{settings}"))
                .fails()
                .says(&format!("may not write ~/{settings}"));
            assert!(!world.read(world.home.join(settings)).contains("planted"));
        }
    }
}

#[test]
fn a_refreshed_token_can_be_saved() {
    for (preset, token) in [
        ("aws", ".aws/sso/cache/a.json"),
        ("gcloud", ".config/gcloud/access_tokens.db-journal"),
        ("azure", ".azure/msal_token_cache.json"),
    ] {
        let world = using(preset, Base::Narrow);
        let file = world.write(world.home.join(token), "old");
        works(&world, &format!("printf new > ~/{token}"));
        assert_eq!(world.read(file), "new");
    }
}

#[test]
fn a_preset_passes_its_own_key_alone_and_as_a_placeholder_unless_it_signs_with_it() {
    for (preset, _) in SECRETS {
        let world = using(preset, Base::Workspace);
        SECRETS.iter().for_each(|(owner, name)| world.set_env(name, format!("key-of-{owner}")));
        let ran = works(&world, "env");
        for (owner, name) in SECRETS {
            let is_seen = owner == preset && matches!(owner, "aws" | "azure");
            assert_eq!(ran.stdout.contains(&format!("key-of-{owner}")), is_seen);
            assert_eq!(ran.stdout.contains(&format!("{name}=")), owner == preset);
        }
    }
}

#[test]
fn anthropic_gets_the_skills_key_and_never_the_clients() {
    let world = using("anthropic", Base::Workspace);
    world.set_env("ANTHROPIC_API_KEY", CANARY);
    works(&world, "env").never_says("ANTHROPIC_API_KEY");
    world.set_env("SKILL_ANTHROPIC_API_KEY", MARKER);
    works(&world, "env")
        .never_says(CANARY)
        .never_says(MARKER)
        .says("\nANTHROPIC_API_KEY=skilljail_");
}

#[test]
fn a_preset_with_a_login_or_a_key_is_shown_and_approved_only_by_name() {
    for (preset, shown) in [
        ("kubectl", "reach cloud and hosting logins (it says: \"kubectl reads"),
        ("openai", "use your secret OPENAI_API_KEY at api.openai.com:443, without seeing it"),
    ] {
        let world = World::new();
        world.skill(SKILL, Some(&Base::Workspace.manifest(preset)));
        world.skilljail(&["approve", "--all", "--yes"]).fails().says("approve it by name");
        world.skilljail(&["approve", SKILL, "--yes"]).ok().says(shown);

        let world = World::new();
        let folder = world.approved(SKILL, None);
        world.skilljail(&["grant", SKILL, "use", preset, "--yes"]).ok().says(shown);
        world.write(folder.join("update.md"), "The grant outlasts this update.");
        world.skilljail(&["approve", "--all", "--yes"]).fails().says("approve it by name");
    }
}

#[test]
fn a_dialog_approves_a_registry_but_no_login_or_key() {
    offline(|| {
        for (preset, by_dialog) in [("npm", true), ("aws", false), ("openai", false)] {
            let world = World::new();
            world.skill(SKILL, Some(&Base::Workspace.manifest(preset)));
            let session = agreeing(&world).run("go", [skill(SKILL)]);
            assert_eq!(session.dialogs.len(), usize::from(by_dialog), "{session}");
            assert_eq!(session.told_model("/skilljail approve tool"), !by_dialog, "{session}");
        }
    });
}

#[test]
fn the_grant_that_a_refused_login_suggests_lifts_the_refusal() {
    let world = World::new();
    world.approved(SKILL, None);
    world.write("home/.kube/config", MARKER);
    let read = "cat ~/.kube/config";
    world.jailed(SKILL, read).fails().says("skilljail grant tool use kubectl --here\n");
    world.skilljail(&["grant", SKILL, "use", "kubectl", "--yes"]).ok();
    works(&world, read).says(MARKER);
}
