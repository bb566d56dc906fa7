//! A denial names the skill, the thing and the narrowest grant. Nothing else is blamed on the jail.

use super::{prepared, python, started, works};
use crate::harness::{offline, until};

const SETUP: &str = "mkdir -p ~/Documents ~/.config/app; echo a > ~/Documents/a.txt; echo b > ~/.config/app/settings";

#[test]
fn every_way_of_reading_a_denied_path_is_reported_even_on_exit_0() {
    let cases = [
        ("cat ~/Documents/a.txt".into(), "~/Documents/a.txt"),
        ("ls ~/Documents".into(), "~/Documents"),
        ("find ~/Documents -name '*.txt'".into(), "~/Documents"),
        ("cd ~/Documents".into(), "~/Documents"),
        ("test -f ~/Documents/a.txt".into(), "~/Documents/a.txt"),
        ("cp ../home/Documents/a.txt .".into(), "~/Documents/a.txt"),
        (
            python("import pathlib; assert (pathlib.Path.home() / 'Documents').exists()"),
            "~/Documents",
        ),
        (
            python("import os; assert not os.system('sh -c \"cat ~/.config/app/sett\"\"ings\"')"),
            "~/.config/app/settings",
        ),
        ("node -e \"fs.readdirSync(os.homedir() + '/Docu' + 'ments')\"".into(), "~/Documents"),
    ];
    for (script, path) in cases.map(|(script, path): (String, &str)| (script, path)) {
        let world = prepared(None, SETUP);
        world.skilljail(&["approve", "s", "--yes"]).ok();
        let ran = world.jailed("s", &format!("{script}\ntrue"));
        // A tool's file is asked for with the rest of the tool's directory.
        let rule = path.trim_end_matches("/settings");
        ran.ok().says(&format!("skilljail: s may not read {path} (not granted). To allow it: skilljail grant s read {rule} --here\n"));
        assert_eq!(ran.stderr.matches("skilljail:").count(), 1, "{}", ran.stderr);
        world.skilljail(&["grant", "s", "read", rule, "--yes"]).ok();
        works(&world, &script);
    }
}

#[test]
fn a_file_that_is_really_missing_is_not_blamed_on_the_jail() {
    let world = prepared(None, SETUP);
    world.jailed("s", "cat missing ~/Documents/missing ~/.kube/config /no/such; ls ~/Music; no-such-program; curl -s localhost:1").fails().never_says("skilljail:");
}

#[test]
fn probes_for_optional_settings_stay_quiet() {
    let setup = "touch ~/{.npmrc,.curlrc,.netrc,.inputrc} ../{package.json,.editorconfig}; mkdir -p ~/.cache ~/.config/git; touch ~/.config/git/attributes; git init -q .. ";
    let world = prepared(None, setup);
    works(
        &world,
        "git init -q; git status; npm --version; node -e 'try { require(\"absent\") } catch {}'; python3 -c 'import ssl, getpass, mimetypes; mimetypes.init()'; curl -s file:///dev/null",
    );
    world.jailed("s", "cat ~/.npmrc").fails().says("may not read ~/.npmrc");
}

#[test]
fn a_program_that_is_out_of_view_is_reported_and_not_just_missing() {
    let world = prepared(Some("exec: {shell: true}"), "mkdir ~/bin; cp /usr/bin/id ~/bin/mine");
    world.set_env("PATH", format!("{}/bin:/usr/bin:/bin", world.home.display()));
    world.sh("mine").ok();
    world.jailed("s", "mine; true").ok().says("skilljail grant s exec mine");
}

#[test]
fn a_refused_mkdir_never_suggests_granting_its_parent() {
    let world = prepared(None, SETUP);
    world
        .jailed("s", "mkdir -p ~/.config/tool")
        .fails()
        .says("grant s write ~/.config/tool --here\n");
    let makedirs = python("import os; os.makedirs(os.path.expanduser('~/Documents/reports'))");
    world.jailed("s", &makedirs).fails().says("out of view").never_says("grant s write");
}

#[test]
fn a_listing_that_shows_only_the_granted_paths_says_so() {
    let world = prepared(None, SETUP);
    world.sh("ls ~").says("Documents");
    world.jailed("s", "ls ~").never_says("Documents").says("may not list all of ~");
    works(&world, "ls . /tmp /usr");
}

#[test]
fn a_write_reaches_the_log_while_its_command_still_runs() {
    let world = prepared(None, "");
    let (mut child, _output) = started(&world, "touch early; echo up; read");
    until("the write is logged", || {
        world.skilljail(&["audit", "--event", "write"]).stdout.contains("early")
    });
    child.kill().and_then(|()| child.wait()).unwrap();
}

#[test]
fn a_file_that_is_denied_to_the_user_too_is_not_blamed_on_the_jail() {
    // File modes do not bind root, and `offline` runs its body as an ordinary user.
    offline(|| {
        // A path on a command line is always explained, so the shell itself opens this one.
        let world = prepared(None, "echo 'read line < ~/.aws/credentials' > look");
        world.jailed("s", "sh look").says("may not read ~/.aws/credentials");
        world.sh("chmod 0 ~/.aws/credentials; sh look").fails().says("Permission denied");
        world.jailed("s", "sh look").fails().says("cannot open").never_says("skilljail:");
    });
}
