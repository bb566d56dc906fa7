//! `audit --html`, as Chromium reads it.

use skilljail_store::audit::{Decision, Event};

use super::{LOG, command, writer};
use crate::harness::{Server, World, offline, report_of_page};

/// A script that reports the parsed DOM. The page's Content-Security-Policy is removed to let it run.
const REPORT: &str = r##"<script>
const texts = (selector) => [...document.querySelectorAll(selector)].map((it) => it.textContent.trim());
document.body.textContent = encodeURIComponent(JSON.stringify({
  title: document.title,
  foreign: texts("img, iframe, svg, b.planted, script").length - 1,
  overflows: document.documentElement.scrollWidth > innerWidth,
  skills: texts(".overview a"),
  touched: texts("#skill-0 .touched code"),
  refused: texts("#skill-0 .refused code"),
}));
</script>"##;

#[test]
fn the_page_shows_what_was_touched_and_refused_and_hostile_text_stays_text() {
    offline(|| {
        let (world, server) = (World::new(), Server::start());
        let hostile = format!(
            "</code></table></style>'\"><img src=http://127.0.0.1:{}/><script>document.title='run'</script>&lt;<!--",
            server.port
        );
        let audit = writer(&world, "one");
        let request = |decision, host: &str| Event::Request {
            method: "GET".into(),
            host: host.into(),
            port: 443,
            decision,
            reason: None,
        };
        audit.record("/quiet", command("w".repeat(290))).unwrap();
        for event in [
            command(&hostile),
            Event::Write { paths: vec![hostile.clone(), "gpj.\u{202e}exe".into()] },
            request(Decision::Allow, "a.example"),
            request(Decision::Deny, &hostile),
        ] {
            audit.clone().with_skill_hash("<svg>").record(&hostile, event).unwrap();
        }
        let page =
            world.skilljail(&["audit", "--html"]).ok().says("default-src 'none'").stdout.clone();
        assert_eq!(
            report_of_page(&world, &page, REPORT),
            serde_json::json!({
                "title": "SkillJail audit log",
                "foreign": 0,
                "overflows": false,
                "skills": [hostile, "/quiet"],
                "touched": [hostile, hostile, r"gpj.\u{202e}exe", "a.example:443"],
                "refused": [format!("GET {hostile}:443")],
            })
        );
        assert!(server.requests().is_empty());

        world.sh(&format!("sed -i 2d ../{LOG}")).ok();
        world
            .skilljail(&["audit", "--html"])
            .says("Tampered with")
            .says("one: line 2: entry 2 was removed");
    });
}
