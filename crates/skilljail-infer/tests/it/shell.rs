//! What shell scripts need.

use crate::fixture::{draft, expect, listed, skips};

#[test]
fn every_stage_substitution_and_wrapped_command_is_a_program() {
    expect(
        "a.sh",
        &[
            ("ls | sort && x=$(date) || y=`uname`", "exec date, exec ls, exec sort, exec uname"),
            (
                "env A=1 timeout 5 xargs -n 1 mytool",
                "exec env, exec mytool, exec timeout, exec xargs",
            ),
            ("find . -name '*.md' -exec wc {} +", "read $WORKSPACE, exec find, exec wc"),
            ("bash -c 'date | tr a b'", "exec bash, exec date, exec tr"),
            ("./gradlew build", "exec $WORKSPACE/gradlew"),
        ],
    );
}

#[test]
fn builtins_functions_comments_and_probes_are_not_programs() {
    expect(
        "a.sh",
        &[("main() { log hi; }\nlog() { echo curl; }\n# wget x\ncommand -v jq\nmain", "")],
    );
}

#[test]
fn redirections_and_operands_are_read_or_written() {
    expect(
        "a.sh",
        &[
            ("echo a >out/a.txt 2>&1 </dev/null", "write $WORKSPACE/out/a.txt"),
            ("cp in.txt ~/notes/", "read $WORKSPACE/in.txt, write ~/notes, exec cp"),
            ("tool --output=/tmp/a.pdf in.md", "read $WORKSPACE/in.md, write $TMP, exec tool"),
            ("cd ~/work && touch done", "write ~/work/done, exec touch"),
            ("(cd ~/work && true); touch done", "read ~/work, write $WORKSPACE/done, exec touch"),
            ("cat /etc/hosts /path/to/file /api/v1", "exec cat"),
            ("cat \"$1/.env\"", "read $WORKSPACE/.env, exec cat"),
        ],
    );
}

#[test]
fn constants_and_defaults_are_followed() {
    expect(
        "a.sh",
        &[
            ("d=\"$HOME/.tool\"\nf=$d/state.json\necho >\"$f\"", "write ~/.tool/state.json"),
            (
                "u=${URL:-https://api.tool.io}\ncurl \"$u/v1\"",
                "net api.tool.io, exec curl, env URL",
            ),
            ("d=$(cd \"$(dirname \"$0\")\" && pwd)\ncat \"$d/data.txt\"", "exec cat, exec dirname"),
        ],
    );
}

#[test]
fn network_clients_name_their_hosts() {
    expect(
        "a.sh",
        &[
            ("curl -H 'Referer: https://a.io' https://u:p@b.io:8443/x", "net b.io:8443, exec curl"),
            ("wget -q tool.io/a", "net tool.io, exec wget"),
            ("curl \"https://$1.tool.io/\"", "net *.tool.io, exec curl"),
            ("curl \"https://$1.io/\" https://api.example.com", "exec curl"),
            ("nc -w 1 db.tool.io 5432", "net db.tool.io:5432, exec nc"),
            ("ssh -p 2222 me@box.tool.io ls", "net box.tool.io:2222, exec ssh"),
            ("git clone git@code.tool.io:a/b.git", "net code.tool.io:22, exec git"),
            ("curl http://127.0.0.1:3000/", "net localhost:3000, exec curl"),
        ],
    );
}

#[test]
fn only_variables_from_the_environment_are_proposed() {
    expect(
        "a.sh",
        &[
            (
                "f() { echo $LATER; }\nLATER=1; echo $REGION ${TOOL_TOKEN} $PATH $RANDOM $x",
                "env REGION, env TOOL_TOKEN",
            ),
            ("PORT=${PORT:-80}; read -r NAME; for F in a; do echo $F $NAME; done", "env PORT"),
        ],
    );
}

#[test]
fn code_handed_to_an_interpreter_is_read_too() {
    expect(
        "a.sh",
        &[
            ("python3 - <<'END'\nimport os\nos.getenv('REGION')\nEND", "exec python3, env REGION"),
            ("node -e 'fetch(\"https://a.io\")'", "net a.io, exec node"),
        ],
    );
}

#[test]
fn needs_that_no_rule_can_meet_are_reported_and_not_proposed() {
    let draft = draft(&[("a.sh", "sudo ls\necho $ANTHROPIC_API_KEY >\"$CLAUDE_SKILL_DIR/log\"")]);
    assert_eq!(listed(&draft), "exec ls");
    for reason in ["sudo", "ANTHROPIC_API_KEY", "read-only"] {
        assert!(skips(&draft, "a.sh", reason), "{reason}");
    }
}

#[test]
fn a_preset_is_proposed_as_reach() {
    let draft = draft(&[("a.sh", "git -C sub push\npython3 -m pip install a")]);
    for preset in ["git", "pypi"] {
        assert!(draft.reach().any(|rule| rule.grant.value == preset), "{preset}");
    }
}

#[test]
fn a_command_after_a_long_pipeline_is_not_taken_for_its_arguments() {
    let script = "date | sort | tee a.txt\n\n# Next.\nif cat b.txt >/dev/null 2>&1; then :; fi";
    let rules =
        "read $WORKSPACE/b.txt, write $WORKSPACE/a.txt, exec cat, exec date, exec sort, exec tee";
    expect("a.sh", &[(script, rules)]);
}

#[test]
fn a_host_that_is_known_only_at_run_time_is_reported() {
    assert!(skips(&draft(&[("a.sh", "curl \"$1\"")]), "a.sh", "could not be worked out"));
}
