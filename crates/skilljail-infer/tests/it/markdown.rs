//! What Markdown pages need.

use skilljail_infer::{Options, infer};

use crate::fixture::{directory, draft, expect, listed, skill};

#[test]
fn a_fences_language_comes_from_its_tag_or_its_first_line() {
    expect(
        "SKILL.md",
        &[
            ("```bash\nmytool <input file> --fast\n```", "exec mytool"),
            ("```\ngit status\n```", "exec git"),
            ("```\nimport os\nos.getenv('A_B')\n```", "env A_B"),
            ("```console\n$ date \\\n  | sort\ncurl failed\n```", "exec date, exec sort"),
            ("```\nthen tell the user\n```\n```json\ndate\n```", ""),
        ],
    );
}

#[test]
fn inline_code_counts_when_it_is_plainly_a_command() {
    expect(
        "SKILL.md",
        &[
            ("Run `pandoc a.md`, set `user name` and `file`.", "read $WORKSPACE/a.md, exec pandoc"),
            ("Today: !`mytool`", "exec mytool"),
        ],
    );
}

#[test]
fn variables_in_markdown_are_placeholders_unless_they_are_credentials() {
    expect(
        "SKILL.md",
        &[(
            "```sh\necho $PR_NUMBER $TOOL_TOKEN\n```\nSet `OTHER_API_KEY`.",
            "env OTHER_API_KEY, env TOOL_TOKEN",
        )],
    );
}

#[test]
fn a_url_in_a_sentence_counts_only_when_something_is_sent_or_fetched() {
    expect(
        "SKILL.md",
        &[
            ("See https://a.io and [the guide](https://b.io).", ""),
            ("Then POST the summary to `https://a.io/in`.", "net a.io"),
        ],
    );
}

#[test]
fn tools_and_outside_paths_are_found_in_prose_and_html_comments() {
    let page = "Use `mcp__linear__*`.\n\n<!-- Read ~/.ssh/config. -->";
    expect("SKILL.md", &[(page, "read ~/.ssh/config, tool mcp__linear__*")]);
}

#[test]
fn the_skills_own_files_are_not_the_workspaces() {
    let page = "```sh\npython scripts/a.py in.csv\npython ~/.claude/skills/a/scripts/a.py\n```";
    let draft = draft(&[("SKILL.md", page), ("scripts/a.py", "")]);
    assert_eq!(listed(&draft), "read $WORKSPACE/in.csv, exec python");
}

#[test]
fn only_referenced_markdown_files_propose_rules() {
    let draft = draft(&[
        ("SKILL.md", "See [one](one.md)."),
        ("one.md", "More is in `more/`."),
        ("more/two.md", "```sh\ndate\n```"),
        ("README.md", "```sh\ncat ~/.netrc\n```"),
    ]);
    assert_eq!(listed(&draft), "exec date");
    assert_eq!(draft.flags[0].evidence[0].to_string(), "README.md:2");
}

#[test]
fn evidence_gives_the_line_within_the_markdown_file() {
    let page =
        "---\nname: a\n---\n\n1. Run:\n\n   ```sh\n   true\n   date\n   ```\n\nOr\n`date -u`.";
    let draft = draft(&[("SKILL.md", page)]);
    let evidence = draft.rules.last().unwrap().evidence.iter().map(ToString::to_string);
    assert_eq!(Vec::from_iter(evidence), ["SKILL.md:9", "SKILL.md:13"]);
}

#[test]
fn minimal_drops_rules_seen_only_in_prose_and_keeps_their_flags() {
    let directory = directory(&[("SKILL.md", "Run `cat ~/.netrc`.\n```sh\ndate\n```")]);
    let draft = infer(&skill(directory.path()), Options { minimal: true }).unwrap();
    assert_eq!((listed(&draft).as_str(), draft.flags.len()), ("exec date", 1));
}

#[test]
fn a_slash_command_is_inferred_from_its_one_file() {
    let directory = directory(&[("go.md", "```sh\ndate\n```"), ("other.sh", "uname")]);
    let draft = infer(&skill(&directory.path().join("go.md")), Options::default()).unwrap();
    assert_eq!(listed(&draft), "exec date");
}
