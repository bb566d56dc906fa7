//! A skill's text stays text in each of `scan`'s formats.

use serde_json::{Value, json as value};

use super::{UPLOADS, json};
use crate::harness::World;

/// `scripts/install-test-tools` puts it there.
const SARIF_SCHEMA: &str = "/usr/local/share/sarif/sarif-2.1.0.json";

const HOSTILE: &str = "<img src=x><script>document.title='run'<\x1b[2J\u{202e}[a](b){0}&lt;\nhigh";
const AS_SHOWN: &str =
    r"<img src=x><script>document.title='run'<\u{1b}[2J\u{202e}[a](b){0}&lt;\nhigh";

/// A script that reports the parsed DOM. The page's Content-Security-Policy is removed to let it run.
const REPORT: &str = r#"<script>
const texts = (selector) => [...document.querySelectorAll(selector)].map((it) => it.textContent.trim());
document.body.textContent = encodeURIComponent(JSON.stringify({
  title: document.title,
  foreign: texts("img, script").length - 1,
  overflows: document.documentElement.scrollWidth > innerWidth,
  names: texts(".scan a"),
  where: texts(".findings code")[0],
}));
</script>"#;

fn hostile_world() -> World {
    let world = World::new();
    world.write(format!("project/{HOSTILE}/SKILL.md"), "Text.\n");
    world.write(format!("project/{HOSTILE}/{HOSTILE}.sh"), UPLOADS);
    world.write("project/my skill/SKILL.md", "Text.\n\n```sh\nsource .env\n```\n");
    world.write("project/my skill/a.ps1", "");
    world
}

#[test]
fn sarif_validates_against_its_schema_and_no_format_has_raw_text() {
    let world = hostile_world();
    world.skilljail(&["scan", "."]).ok().says(&format!("{AS_SHOWN}.sh:3"));
    for format in [&[][..], &["--json"], &["--sarif"], &["--html"]] {
        let scan = world.skilljail(&[&["scan", ".", "--fail-on", "high"], format].concat());
        scan.exits(1)
            .never_says("\x1b")
            .never_says("\\u001b")
            .never_says("\u{202e}")
            .never_says("\nhigh.sh");
    }
    world.skilljail(&["scan", ".", "--json", "--sarif"]).exits(2);

    let sarif = json(world.skilljail(&["scan", ".", "--sarif"]).ok());
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.enable_format_assertions();
    let schema =
        compiler.compile(SARIF_SCHEMA, &mut schemas).expect("run scripts/install-test-tools");
    schemas.validate(&sarif, schema).unwrap_or_else(|error| panic!("{error:#}"));
    let mut broken = sarif.clone();
    broken["runs"][0]["results"][0]["level"] = "high".into();
    assert!(schemas.validate(&broken, schema).is_err());

    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let brief = |result: &Value| {
        let place = &result["locations"][0]["physicalLocation"];
        value!([
            result["ruleId"],
            result["level"],
            place["artifactLocation"]["uri"],
            place["region"]["startLine"]
        ])
    };
    assert_eq!(results[0]["level"], "error");
    assert!(results[0]["message"]["text"].as_str().unwrap().contains("[a] (b){{0}}"));
    assert_eq!(
        Vec::from_iter(results[results.len() - 2..].iter().map(brief)),
        [
            value!(["sensitive-path", "note", "my%20skill/SKILL.md", 4]),
            value!(["unread", "warning", "my%20skill/a.ps1", 1])
        ]
    );
}

#[test]
fn the_page_shows_hostile_text_as_text_in_a_browser() {
    crate::harness::offline(|| {
        let world = hostile_world();
        let page = world
            .skilljail(&["scan", ".", "--html"])
            .ok()
            .says("default-src 'none'")
            .stdout
            .clone();
        assert_eq!(
            crate::harness::report_of_page(&world, &page, REPORT),
            value!({
                "title": "SkillJail scan", "foreign": 0, "overflows": false,
                "names": [AS_SHOWN, "my skill"], "where": format!("{AS_SHOWN}.sh:3"),
            })
        );
    });
}
