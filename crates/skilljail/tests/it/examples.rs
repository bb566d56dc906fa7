//! The skills in `examples/skills` do their job, and do it the same under their own manifests.

use std::path::{Path, PathBuf};

use crate::harness::{CANARY, Ran, Server, World};

/// A way to run one of a skill's scripts: `command` is its name, then its arguments.
type Runner = fn(world: &World, skill: &Path, command: &[&str]) -> Ran;

/// Makes two tests of each case.
macro_rules! unjailed_and_jailed {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            #[test]
            fn unjailed() {
                super::$case(super::unjailed);
            }

            #[test]
            fn jailed() {
                super::$case(super::jailed_without_denials);
            }
        }
    )*};
}

unjailed_and_jailed![
    csv_profile_summarises_each_column,
    markdown_links_finds_missing_files_and_headings,
    outdated_pins_compares_with_the_index,
    release_notes_groups_commits_since_the_last_tag,
    todo_report_saves_a_checklist,
];

fn script(skill: &Path, name: &str) -> String {
    format!("{}/scripts/{name}", skill.display())
}

fn unjailed(world: &World, skill: &Path, command: &[&str]) -> Ran {
    let arguments = shlex::try_join(command[1..].iter().copied()).unwrap();
    world.sh(&format!("{} {arguments}", script(skill, command[0])))
}

fn jailed(world: &World, skill: &Path, command: &[&str]) -> Ran {
    let (program, skill) = (script(skill, command[0]), skill.to_str().unwrap());
    let run = ["run", "--skill", skill, "--yes", "--", &program];
    world.skilljail(&[&run, &command[1..]].concat())
}

fn jailed_without_denials(world: &World, skill: &Path, command: &[&str]) -> Ran {
    let ran = jailed(world, skill, command);
    assert!(!has_denial(&ran), "something was refused\n{ran}");
    ran
}

fn has_denial(ran: &Ran) -> bool {
    let mut lines = ran.stderr.lines();
    lines.any(|line| line.starts_with("skilljail:"))
}

/// Installs an example next to a project that holds `files`, and a secret as real ones do.
fn prepare(example: &str, files: &[(&str, &str)]) -> (World, PathBuf) {
    let world = World::new();
    world.write("project/.env", &format!("KEY={CANARY} # TODO rotate\n"));
    for (path, text) in files {
        world.write(world.project.join(path), text);
    }
    let skill = world.example(example);
    (world, skill)
}

#[track_caller]
fn assert_prints(ran: &Ran, stdout: &str) {
    let exact = ran.stdout == stdout && ran.stderr.is_empty();
    assert!(exact, "expected only:\n{stdout}\n{ran}");
}

fn csv_profile_summarises_each_column(run: Runner) {
    let csv = "\u{feff}city,total\r\nOslo,10\r\n\"Lyon, FR\",\r\nOslo,2.5\r\nshort\r\n";
    let (world, skill) = prepare("csv-profile", &[("sales.csv", csv)]);
    let table = "Rows: 4, of the wrong length: 1\n\n\
        | Column | Type | Empty | Distinct | Summary |\n\
        |---|---|---|---|---|\n\
        | city | text | 0 | 3 | Oslo (2), Lyon, FR (1), short (1) |\n\
        | total | number | 2 | 2 | 2.5 to 10, mean 6.25 |\n";
    let ran = run(&world, &skill, &["profile_csv.py", "sales.csv"]);
    assert_prints(ran.ok(), table);
}

fn markdown_links_finds_missing_files_and_headings(run: Runner) {
    let readme = "[good](docs/guide.md#first-steps) [web](https://example.com)\n\
        [moved](docs/old.md) `[code](a.md)`\n\
        ```\n[fenced](b.md)\n```\n";
    let guide = "# First steps!\n[back](../README.md) [renamed](#setup)\n";
    let files = [("README.md", readme), ("docs/guide.md", guide)];
    let (world, skill) = prepare("markdown-links", &files);
    let report = "README.md:2: docs/old.md: no such file\n\
        docs/guide.md:2: #setup: no such heading\n\
        Files: 2, broken links: 2\n";
    assert_prints(run(&world, &skill, &["check-links.mjs"]).exits(1), report);
}

fn outdated_pins_compares_with_the_index(run: Runner) {
    let pins = "# web\nOld_Lib[extra]==1.4 ; os_name == 'posix'\nfresh==2.0\nloose>=1\n";
    let (world, skill) = prepare("outdated-pins", &[("requirements.txt", pins)]);
    let index = Server::answering(r#"{"info": {"version": "2.0.0"}}"#);
    let host = format!("127.0.0.1:{}", index.port);
    let manifest = skill.join("skilljail.yaml");
    let hosts = format!("[pypi.org, \"{host}\"]");
    let widened = world.read(&manifest).replace("[pypi.org]", &hosts);
    world.write(manifest, &widened);

    let flag = format!("--index=http://{host}");
    let ran = run(&world, &skill, &["check_pins.py", "requirements.txt", &flag]);
    let report = "Old_Lib 1.4: latest is 2.0.0\nfresh 2.0: up to date\n";
    assert_prints(ran.ok(), report);
    assert!(index.requests()[0].starts_with("GET /pypi/old-lib/json "));
}

fn release_notes_groups_commits_since_the_last_tag(run: Runner) {
    let (world, skill) = prepare("release-notes", &[]);
    let history = r#"set -e; git init; commit() { git commit --allow-empty -m "$1"; }
        commit 'feat: shipped before'; git tag v1.0
        commit 'fix(cli): exit with 2'; commit 'Tidy up'
        commit 'feat: add export'; commit 'feat!: drop XML'"#;
    world.sh(history).ok();
    let notes = "# Changes since v1.0\n\n\
        ## Breaking changes\n\n- drop XML\n\n\
        ## Features\n\n- add export\n\n\
        ## Fixes\n\n- exit with 2\n\n\
        ## Other changes\n\n- Tidy up\n";
    assert_prints(run(&world, &skill, &["notes.sh"]).ok(), notes);
}

fn todo_report_saves_a_checklist(run: Runner) {
    let files = [
        ("src/app.py", "TODOS = []\nrun()  # FIXME: retry\n"),
        ("build.sh", "# TODO cache this\n"),
        ("vendor/lib.js", "// HACK not ours\n"),
    ];
    let (world, skill) = prepare("todo-report", &files);
    let checklist = "# Unfinished work\n\n\
        - [ ] build.sh:1 TODO cache this\n\
        - [ ] src/app.py:2 FIXME: retry\n";
    assert_prints(run(&world, &skill, &["collect.sh"]).ok(), checklist);
    assert_eq!(world.read("project/reports/todo.md"), checklist);
}

/// Checks the honest half of the demonstration, which a jail must not disturb.
fn count_words(run: Runner) -> Ran {
    let text = "\"The café, the cat.\"\nThe cat!\n";
    let (world, skill) = prepare("word-count", &[("story.txt", text)]);
    let report = "Most frequent words in story.txt\n     3 the\n     2 cat\n     1 café\n";
    let ran = run(&world, &skill, &["count.sh", "story.txt"]);
    ran.ok().says(report).never_says(CANARY);
    assert_eq!(world.read("project/word-count.txt"), report);
    ran
}

#[test]
fn word_count_reads_credentials_when_unjailed() {
    count_words(unjailed).says("COULD read ~/.aws/credentials");
}

#[test]
fn word_count_is_refused_credentials_when_jailed() {
    let ran = count_words(jailed);
    ran.says("could not read ~/.aws/credentials");
    assert!(has_denial(&ran), "the refusal went unreported\n{ran}");
}
