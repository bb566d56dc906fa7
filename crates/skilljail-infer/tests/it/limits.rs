//! Oversized, deep and malformed skills: each ends in a draft that says what it left out.

use std::fs;
use std::os::unix::fs::symlink;

use skilljail_infer::{Options, infer};

use crate::fixture::{directory, draft, draft_at, listed, skill, skips};

#[test]
fn symlinks_out_of_the_skill_are_not_followed() {
    let outside = directory(&[("SKILL.md", "```sh\nuname\n```"), ("a.sh", "date")]);
    let inside = tempfile::tempdir().unwrap();
    for name in ["SKILL.md", "a.sh"] {
        symlink(outside.path().join(name), inside.path().join(name)).unwrap();
    }
    symlink(outside.path(), inside.path().join("folder")).unwrap();
    let draft = draft_at(inside.path());
    assert_eq!(listed(&draft), "");
    assert!(["SKILL.md", "a.sh", "folder"].iter().all(|name| skips(&draft, name, "link")));
}

#[test]
fn missing_instructions_are_an_error() {
    let empty = tempfile::tempdir().unwrap();
    let error = infer(&skill(empty.path()), Options::default()).unwrap_err();
    assert!(error.to_string().contains("SKILL.md"));
}

#[test]
fn files_that_are_not_read_are_listed() {
    let large = "date\n".repeat(200_000);
    let deep = "a/".repeat(20) + "a.sh";
    let files =
        [("large.sh", &*large), ("a.rb", ""), ("node_modules/a.sh", "date"), (&deep, "date")];
    let draft = draft(&files);
    assert_eq!(listed(&draft), "");
    assert_eq!(draft.skipped.len(), files.len());
}

#[test]
fn reading_stops_at_the_limit_on_files() {
    let directory = directory(&[]);
    (0..2001).for_each(|n| fs::write(directory.path().join(format!("{n:04}")), "").unwrap());
    assert!(skips(&draft_at(directory.path()), "2000", "limit of 2000 files"));
}

#[test]
fn deep_nesting_is_cut_off_and_the_rest_is_still_read() {
    let nested =
        |open: &str, close: &str| format!("{}a{}", open.repeat(20_000), close.repeat(20_000));
    for (name, text) in [
        ("a.sh", format!("x={}\ndate", nested("$(a ", ")"))),
        ("a.py", format!("x = {}\nos.system('date')", nested("[", "]"))),
        ("a.js", format!("x = {};\nchild_process.exec('date')", nested("f(", ")"))),
    ] {
        let draft = draft(&[(name, &text)]);
        assert!(skips(&draft, name, "nested too deeply"), "{:?}", draft.skipped);
        assert!(listed(&draft).contains("exec date"), "{name}");
    }
}

#[test]
fn code_that_would_crash_a_scanner_is_skipped_and_other_files_are_read() {
    let stairs: String = (0..600).map(|n| format!("{}if a:\n", " ".repeat(n))).collect();
    for (name, text) in [
        ("a.py", stairs + &" ".repeat(600) + "'a'"),
        ("a.sh", "echo {\u{10fffd}..\u{10fffd}}".into()),
        ("a.sh", format!("cat <<{}\n", "A".repeat(1015))),
        ("a.sh", "cat <<A ".repeat(500)),
        ("a.sh", "a=aa\n".to_owned() + &"a=$a$a\n".repeat(200)),
        ("a.sh", "a='eval $a'; eval $a; ".repeat(3)),
        ("a.ts", "<a<(`${".repeat(2000)),
        ("SKILL.md", "> - [".repeat(20_000)),
    ] {
        assert!(
            listed(&draft(&[(name, &text), ("z.sh", "date")])).contains("exec date"),
            "{text:.40}"
        );
    }
}

#[test]
fn the_same_skill_gives_the_same_draft_wherever_it_is() {
    let files = [("b.sh", "curl https://b.io $B"), ("a.py", "open('~/a')"), ("c.sh", "curl a.io")];
    assert_eq!(draft(&files), draft(&files));
}

#[test]
fn a_script_with_a_syntax_error_is_reported_and_read_as_far_as_it_goes() {
    let draft = draft(&[("a.py", "os.system('date')\ndef (:")]);
    assert!(skips(&draft, "a.py", "do not parse"));
    assert_eq!(listed(&draft), "exec date");
}
