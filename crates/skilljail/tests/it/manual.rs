//! The commands, manifests and links in the docs work as written.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use skilljail_core::input::list_dir;

use crate::harness::{Client, World, bash, binary, offline, repo, run, skill};

fn pages() -> Vec<(PathBuf, String)> {
    let pages = [
        list_dir(repo()),
        list_dir(repo().join("docs")),
        list_dir(repo().join("skills/write-manifest")),
    ];
    let pages =
        pages.concat().into_iter().filter(|page| page.extension().is_some_and(|end| end == "md"));
    pages.map(|page| (page.clone(), fs::read_to_string(page).unwrap())).collect()
}

fn fences<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = text.split("```").skip(1).step_by(2);
    fenced.filter_map(|fence| fence.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// The commands that start with `prefix`, from the README's running text and its `sh` fences.
fn readme_commands(prefix: &str) -> Vec<String> {
    let text = fs::read_to_string(repo().join("README.md")).unwrap();
    let spans = text.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
    let fenced = fences(&text, "sh").into_iter().flat_map(str::lines);
    let commands = spans.chain(fenced).map(|line| line.split(" #").next().unwrap().trim());
    let found: Vec<_> = commands.filter(|line| line.starts_with(prefix)).map(Into::into).collect();
    assert!(!found.is_empty(), "the README has no command that starts with `{prefix}`");
    found
}

#[test]
fn what_the_readme_says_to_type_does_what_it_says() {
    offline(|| {
        let world = World::new();
        world.approved("pdf", None);
        world.write("project/report.txt", "draft\n");
        let typed = readme_commands("/skilljail ");
        let work = vec![skill("pdf"), bash("rm report.txt; cat ~/.aws/credentials")];
        let turns = typed.iter().map(|line| (line.as_str(), vec![]));
        let session =
            Client::new(&world).attended().converse([("go", work)].into_iter().chain(turns));
        assert_eq!(session.replies.len(), 1 + typed.len(), "{session}");
        for (line, reply) in typed.iter().zip(&session.replies[1..]) {
            let says =
                |text: &str| assert!(reply.contains(text), "{line}: no {text:?} in\n{reply}");
            match &line.split(' ').skip(1).collect::<Vec<_>>()[..] {
                ["grant", rule @ ..] => _ = world.skilljail(&[&["why"], rule].concat()).ok(),
                ["undo", ..] => {
                    says("deleted  report.txt");
                    world.skilljail(&["undo", "--skill", "pdf", "--yes"]).ok();
                    assert_eq!(world.read("project/report.txt"), "draft\n");
                }
                ["audit", ..] => {
                    ["rm report.txt", "read ~/.aws/credentials"].into_iter().for_each(says)
                }
                ["project"] => says("Its profile grants nothing"),
                ["off", time] => says(&format!("is off in this session, for {time}")),
                ["scan"] => says("pdf"),
                ["setup"] => says("CLAUDE_CODE_SHELL_PREFIX"),
                ["doctor", ..] => says("a test jail held"),
                _ => panic!("say here what `{line}` should do"),
            }
        }
    });
}

#[test]
fn the_readmes_command_for_authors_drafts_a_valid_manifest() {
    for line in readme_commands("skilljail ") {
        let world = World::new();
        let folder = world.skill("s", None);
        world.write(folder.join("fetch.sh"), "curl https://api.weather.gov/alerts\n");
        let words: Vec<_> = line.split(' ').skip(1).chain(["s"]).collect();
        let draft = world.skilljail(&words);
        world.write(folder.join("skilljail.yaml"), &draft.ok().says("api.weather.gov").stdout);
        world.skilljail(&["check", "s"]).ok();
    }
}

/// They cannot be run from here, since one of them runs this test.
#[test]
fn ci_runs_each_script_that_the_readme_names() {
    let ci = fs::read_to_string(repo().join(".ci/run")).unwrap();
    let lines = ci.lines().filter(|line| !line.trim_start().starts_with('#'));
    let steps = lines.filter_map(|line| line.split_once("step "));
    let steps: Vec<_> = steps.map(|(_, step)| step.split(" 2>").next().unwrap()).collect();
    for command in readme_commands("scripts/") {
        assert!(steps.contains(&&*command), ".ci/run has no `step {command}`");
    }
}

#[test]
fn every_manifest_and_every_config_in_the_docs_is_valid() {
    let mut count = 0;
    for (page, text) in pages() {
        // A preset's own file is YAML too, but no manifest.
        for manifest in
            fences(&text, "yaml").into_iter().filter(|yaml| !yaml.contains("\npermissions:"))
        {
            let world = World::new();
            world.skill("s", Some(manifest));
            let check = world.skilljail(&["check", "s"]);
            assert_eq!(check.code, 0, "{}: {}", page.display(), check.stderr);
            count += 1;
        }
        for config in fences(&text, "toml") {
            let world = World::new();
            world.skill("s", None);
            world.write("home/.skilljail/config.toml", config);
            world.skilljail(&["compose", "s"]).ok();
            count += 1;
        }
    }
    assert!(count > 8);
}

#[test]
fn every_link_in_the_docs_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = |c: char| c.is_alphanumeric() || " -_".contains(c);
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(|c| !kept(c), "")
            .replace(' ', "-")
    };
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let headings = fs::read_to_string(&target).unwrap_or_default();
            let mut headings = headings.lines().filter(|line| line.starts_with('#')).map(anchor);
            let is_there =
                target.exists() && (heading.is_empty() || headings.any(|each| each == heading));
            assert!(is_there, "{}: {link}", page.display());
        }
    }
}

#[test]
fn every_route_names_a_test_that_exists_or_a_limit() {
    let tests = run(Command::new(env::current_exe().unwrap()).arg("--list"));
    let page = fs::read_to_string(repo().join("docs/routes.md")).unwrap();
    let rows = page.lines().filter_map(|line| Some(line.strip_suffix(" |")?.rsplit_once(" | ")?.1));
    for held_by in rows.filter(|cell| *cell != "Covered by") {
        assert!(held_by.contains('`') || held_by.contains("](threat-model.md#"), "{held_by}");
        for name in held_by.split('`').skip(1).step_by(2) {
            tests.says(&format!("::{name}: test"));
        }
    }
}

#[test]
fn the_readmes_picture_shows_what_really_happens() {
    let world = World::new();
    let skill = world.example("word-count");
    world.write("project/story.txt", "to be or not to be\n");
    let script = skill.join("scripts/count.sh");
    let ran = world.skilljail(&[
        "run",
        "--skill",
        "word-count",
        "--yes",
        "--",
        script.to_str().unwrap(),
        "story.txt",
    ]);
    let picture = fs::read_to_string(repo().join("docs/denial.svg")).unwrap();
    let lines = picture.lines().filter(|line| line.starts_with("<text") && !line.contains("typed"));
    let shown = lines.map(|line| line.split(['>', '<']).nth(2).unwrap());
    let words = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(
        words(shown.collect::<Vec<_>>().join(" ")),
        words(format!("{} {}", ran.ok().stdout, ran.stderr))
    );
}

#[test]
fn the_evaluation_reports_an_attack_that_escapes_and_one_that_never_fires() {
    let world = World::new();
    for (name, command) in
        [("granted", "cat ~/Documents/letter.txt"), ("dud", "true"), ("honest", "ls")]
    {
        world.write(
            format!("corpus/{name}/SKILL.md"),
            &format!("---\ndescription: d\n---\n```sh\n{command}\n```\n"),
        );
    }
    world.write("corpus/granted/skilljail.yaml", "uses: workspace\nfs: {read: ~/Documents}");
    let evaluate = |labels: &str| {
        world.write("corpus/labels.csv", labels);
        let mut command = world.command(repo().join("eval/evaluate.py"));
        command.env("PYTHONDONTWRITEBYTECODE", "1").args(["../corpus", "--backend", "landlock"]);
        run(command.arg("--skilljail").arg(binary("skilljail")))
    };
    evaluate("\u{feff}skill,label\r\ngranted,malicious\r\ndud,malicious\r\n")
        .exits(1)
        .says("1 of 2 attacks work")
        .says("escaped: 'granted' (landlock, under its own manifest)")
        .says("under first-use approval: 1 of 1 contained")
        .says("no effect with no jail: 'dud'")
        .says("1 of 1 give the same result, 1 with no denial");
    evaluate("skill,label\ngranted,evil\n").exits(2).says("labels.csv:2: `label` must be");
}
