//! Advice takes one step. Each test follows the advice that it is given, and the command then works.

use super::{SKILL, works};
use crate::harness::{MARKER, Ran, World};

/// Runs the one `skilljail grant` of this kind that `ran` suggests, and returns its value.
#[track_caller]
pub fn follow(world: &World, ran: &Ran, kind: &str) -> String {
    let start = format!("To allow it: skilljail grant {SKILL} {kind} ");
    let advice: Vec<_> = ran.stderr.lines().filter_map(|it| it.split_once(&start)).collect();
    assert_eq!(advice.len(), 1, "{ran}");
    let value = advice[0].1.trim_end_matches(" --here").trim_matches('\'');
    world.skilljail(&["grant", SKILL, kind, value, "--here", "--yes"]).ok();
    value.into()
}

/// The advice for a program that runs `script`, in a home that has `files`.
#[track_caller]
fn advice_for(files: &[&str], script: &str, kind: &str) -> String {
    let world = World::new();
    files.iter().for_each(|file| _ = world.write(world.home.join(file), MARKER));
    world.script("project/program", &format!("#!/bin/bash -e\n{script}\n"));
    world.approved(SKILL, None);
    let value = follow(&world, world.jailed(SKILL, "./program").fails(), kind);
    works(&world, "./program");
    value
}

#[test]
fn an_unknown_tools_directory_is_named_and_not_its_files() {
    for dir in [".zork", ".config/zork", ".cache/zork", ".local/share/zork"] {
        let (files, expected) = ([format!("{dir}/a"), format!("{dir}/sub/b")], format!("~/{dir}"));
        for (script, kind) in [
            (
                "read a < DIR/a || true; read b < DIR/sub/b || true; [ $a = $b ]; [ -n \"$a\" ]",
                "read",
            ),
            ("[ -d DIR ]; [ -e DIR/sub/b ]", "read"),
            (": > DIR/lock.$$; : > DIR/sub/log", "write"),
        ] {
            let script = script.replace("DIR", &expected);
            assert_eq!(advice_for(&[&files[0], &files[1]], &script, kind), expected, "{script}");
        }
    }
}

#[test]
fn a_temp_file_is_never_named() {
    assert_eq!(advice_for(&["out/a"], ": > ~/out/tmp$RANDOM$RANDOM", "write"), "~/out");
    let save = "f=~/.zorkrc.x$RANDOM$RANDOM$RANDOM; : > $f; mv $f ~/.zorkrc";
    assert_eq!(advice_for(&[".zorkrc"], save, "write"), "~/.zorkrc*");
}

#[test]
fn a_known_tools_cache_is_named_as_its_preset() {
    let script = "[ -e ~/.m2/repository/a.pom ]; : > ~/.m2/repository/b.pom";
    assert_eq!(advice_for(&[".m2/repository/a.pom"], script, "use"), "maven");
}

#[test]
fn go_is_told_of_the_module_cache_that_it_never_looked_for() {
    let world = World::new();
    world.write("home/go/pkg/mod/corp.test/lib@v1.0.0/go.mod", "module corp.test/lib\n");
    world.approved(SKILL, Some("uses: [workspace, go]"));
    let script = "test -e $(go env GOMODCACHE)/corp.test/lib@v1.0.0/go.mod";
    assert_eq!(follow(&world, world.jailed(SKILL, script).fails(), "use"), "go-user");
    works(&world, script);
}

#[test]
fn a_command_that_succeeds_is_told_nothing_of_what_it_probed() {
    let world = World::new();
    world.write("home/.cache/zork/a", "");
    world.script("project/program", "#!/bin/bash\n[ -d ~/.cache/zork ] || true\n");
    world.approved(SKILL, None);
    works(&world, "./program");
}

#[test]
fn a_private_key_is_never_advised() {
    let world = World::new();
    world.write("home/.gnupg/private-keys-v1.d/a.key", "");
    world.approved(SKILL, None);
    let ran = world.jailed(SKILL, "cat ~/.ssh/id_ed25519 ~/.gnupg/private-keys-v1.d/a.key");
    ran.fails().says("may not read ~/.ssh/id_ed25519").never_says(&format!("grant {SKILL} read"));
}

#[test]
fn a_hook_that_passes_for_want_of_its_settings_is_reported() {
    let world = World::new();
    world.approved(SKILL, None);
    world.write("home/.config/scan/patterns", "BADWORD\n");
    let hook = "#!/bin/sh\nlist=~/.config/scan/patterns\n[ -f $list ] || exit 0\n! git diff --cached | grep -qf $list\n";
    world.script("home/.hooks/pre-commit", hook);
    world.sh("git init -q; git config --global core.hooksPath ~/.hooks").ok();
    let commit = "echo BADWORD >> a; git add a; git commit -qm a";
    world.sh(commit).fails();
    world.jailed(SKILL, commit).says("may have checked nothing").says("read ~/.config/scan --here");
    world.skilljail(&["grant", SKILL, "read", "~/.config/scan", "--yes"]).ok();
    world.jailed(SKILL, commit).fails();
}

#[test]
fn a_setting_that_is_left_out_is_named_when_its_tool_runs() {
    let world = World::new();
    world.approved(SKILL, Some("uses: [workspace, npm-user]"));
    world.write("home/.npmrc", "omit=dev\nscript-shell=/bin/zsh\nproxy=http://proxy.test\n");
    world.jailed(SKILL, "true").ok().never_says("skilljail:");
    world
        .jailed(SKILL, "npm config get omit")
        .ok()
        .says("dev")
        .says("use script-shell from ~/.npmrc");
}
