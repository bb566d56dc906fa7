//! Limits hold where `/proc` is mounted with `hidepid`, which hides the jail's init from its user.

use super::limited;
use crate::harness::run;

/// Runs as an ordinary user. `$0` is the directory of the programs.
const LIMITS: &str = r#"
    test -e /proc/1 && exit 1
    hook() { echo "{\"session_id\": \"$backend\", \"cwd\": \"$PWD\", $2}" | CLAUDE_ENV_FILE=~/env "$0/skilljail" hook "$1"; }
    for backend in native landlock; do
        echo "jail.backend = \"$backend\"" > ~/.skilljail/config.toml
        hook session-start '"hook_event_name": "SessionStart", "source": "startup"'
        hook pre-skill '"hook_event_name": "PreToolUse", "tool_name": "Skill", "tool_input": {"skill": "s"}'
        for verb in "run --skill s" "exec --session $backend"; do
            "$0/skilljail" $verb -- bash -c 'for _ in {1..12}; do setsid sleep 30 & done; wait' 2>&1
            "$0/skilljail" $verb -- python3 -c 'import time; b = b"x" * (80 << 20); time.sleep(30)' 2>&1
        done
        "$0/skilljail" abort --session $backend
    done"#;

#[test]
#[ignore = "needs root"]
fn as_root_limits_hold_for_an_ordinary_user_under_hidepid() {
    let world = limited("processes: 8, memory: 64M");
    let enter = r#"mount -t proc -o hidepid=2 proc /proc; cp -rL "$0" ~/bin; chmod 755 ..; chown -R 65534:65534 ~ .
        setpriv --reuid=65534 --regid=65534 --clear-groups bash -c "$1" ~/bin"#;
    let mut unshare = world.command("unshare");
    unshare.args(["--mount", "--pid", "--fork", "--kill-child", "sh", "-c", enter]);
    let ran = run(unshare.arg(world.plugin().join("target/release")).arg(LIMITS));
    for limit in ["the `processes` limit", "the `memory` limit"] {
        assert_eq!(ran.ok().stdout.matches(limit).count(), 4, "{ran}");
    }
}
