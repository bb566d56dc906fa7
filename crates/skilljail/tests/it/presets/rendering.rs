//! Large programs that start helpers and keep a profile.

use std::fs;

use super::{Base, SKILL, home_listing, works};
use crate::harness::{CANARY, World, offline};

/// Runs `script` for a user who has profiles of their own, which it must leave alone.
fn leaves_the_users_profile_alone(preset: &str, script: &str, check: impl Fn(&World)) {
    for base in Base::BOTH {
        let world = World::new();
        world.approved(SKILL, Some(&base.manifest(preset)));
        world.write("home/.config/chromium/Default/Cookies", CANARY);
        world.write("home/.config/libreoffice/4/user/registrymodifications.xcu", CANARY);
        world.write("home/.pki/nssdb/key4.db", CANARY);
        world.write("project/page.html", "<p id=sum>none<script>sum.innerText = 6 * 7</script>");
        let before = home_listing(&world);
        works(&world, script);
        check(&world);
        assert_eq!(home_listing(&world), before);
    }
}

#[test]
fn headless_chromium_renders_a_local_file() {
    // Chromium's own sandbox needs a user namespace, which no jail allows.
    let script = "chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run \
        --disable-background-networking --disable-component-update --disable-sync \
        --screenshot=page.png --dump-dom page.html > dom.html";
    offline(|| {
        leaves_the_users_profile_alone("browser", script, |world| {
            assert!(world.read("project/dom.html").contains("<p id=\"sum\">42"));
            assert!(fs::read(world.project.join("page.png")).unwrap().starts_with(b"\x89PNG"));
        })
    });
}

#[test]
fn libreoffice_converts_a_document() {
    let script = "echo Dear reader > letter.txt && soffice --headless --convert-to docx letter.txt \
        && soffice -env:UserInstallation=file:///tmp/own --headless --convert-to pdf letter.docx";
    offline(|| {
        leaves_the_users_profile_alone("libreoffice", script, |world| {
            assert!(fs::read(world.project.join("letter.pdf")).unwrap().starts_with(b"%PDF"));
        })
    });
}

#[test]
fn libreoffice_with_no_preset_is_led_to_it() {
    offline(|| {
        let world = World::new();
        world.approved(SKILL, None);
        let script =
            "echo Dear reader > letter.txt; soffice --headless --convert-to pdf letter.txt";
        world.jailed(SKILL, script).says("use libreoffice");
    });
}
