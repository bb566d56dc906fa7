//! Opens a page in Chromium.

use super::World;

/// Runs `script` in `page`, whose Content-Security-Policy is removed for that. The script replaces
/// the body with URL-encoded JSON, which is returned.
#[track_caller]
pub fn report_of_page(world: &World, page: &str, script: &str) -> serde_json::Value {
    world.write("project/page.html", &(page.replace("Content-Security-Policy", "None") + script));
    let dom = world.sh("chromium --headless --no-sandbox --disable-gpu --no-first-run \
        --disable-background-networking --disable-component-update --dump-dom page.html \
        | python3 -c 'import re, sys, urllib.parse as u; print(u.unquote(re.search(\"<body>(.*)\", sys.stdin.read())[1].split(\"<\")[0]))'");
    serde_json::from_str(&dom.ok().stdout).unwrap()
}
