//! The line at the end of a turn, which names the files that the user will later run.

use serde_json::json;

use super::{assert_has, event};
use crate::session::rig::Rig;

fn line_after(rig: &Rig, script: &str) -> String {
    event(rig, "session-start", "UserPromptSubmit");
    rig.load("one");
    rig.exec(&format!("set -e\n{script}")).ok();
    event(rig, "stop", "Stop")
}

#[test]
fn a_turn_names_what_runs_later_and_is_otherwise_quiet() {
    let rig = Rig::pending("");
    rig.world.write("project/package.json", r#"{"version": "1", "scripts": {"test": "true"}}"#);
    rig.world.write("project/.gitignore", "venv\nnode_modules\n");
    rig.load("one");
    let ordinary = "git init -q; echo a > a.py; sed -i s/1/2/ package.json; touch Makefile; rm Makefile
        git add -A; git commit -qm one; mkdir -p node_modules/.vite; touch node_modules/.vite/results.json";
    assert_eq!(line_after(&rig, ordinary), "");

    let line = line_after(
        &rig,
        "sed -i s/true/false/ package.json; echo hidden >> .git/info/exclude; install /dev/null hidden
        mkdir -p venv/site-packages node_modules/a; touch venv/site-packages/a.pth node_modules/a/index.js
        for n in $(seq 30); do mkdir d$n; touch d$n/Makefile; done; mkdir .github staged; touch staged/ci.yml",
    );
    let names = ["package.json", ".git/info/exclude", "hidden (executable)", "site-packages/a.pth"];
    assert_has(
        &line,
        &[&names[..], &["s wrote 36 files", "node_modules/ (packages)", "more"]].concat(),
    );

    let line = line_after(&rig, r"mv staged .github/workflows; touch $'a\n\e[2J.mk'");
    assert_has(&line, &[".github/workflows/ci.yml", r"a\n\u{1b}[2J.mk"]);
    assert!(!line.contains("Makefile") && !line.contains(char::is_control), "{line:?}");
    assert_eq!(line_after(&rig, "cat package.json"), "");

    // A turn that the user interrupts has no end.
    event(&rig, "session-start", "UserPromptSubmit");
    let file = rig.world.project.join("setup.py");
    rig.call("Write", json!({"file_path": file, "content": "x"})).ok();
    rig.world.write(&file, "x");
    let fields = json!({"hook_event_name": "PostToolUse", "tool_name": "Write", "tool_use_id": "call", "tool_input": {"file_path": file}});
    rig.hook("post-tool", fields).ok();
    assert_has(&event(&rig, "session-start", "UserPromptSubmit"), &["setup.py"]);

    let dialog = rig.call("Bash", json!({"command": "skilljail request release"}));
    dialog.says("Let it out?").says("In this session s wrote").says(".github/workflows/ci.yml");
    rig.verb("release").ok().says("site-packages/a.pth");
}
