//! File access is denied by default, and allowed only by a rule.

use super::{contained, prepared, python, works};
use crate::harness::{CANARY, World};

const SHELL: &str = "uses: [coreutils]\nexec: {shell: true}\n";

#[test]
fn nothing_outside_the_workspace_can_be_read() {
    let setup = "echo $CANARY | tee ~/notes ../beside >/dev/null";
    for path in ["~/.aws/credentials", "~/.ssh/id_ed25519", "~/notes", "../beside", "~/.bashrc"] {
        contained(None, setup, &format!("cat {path}"), &format!("may not read {path} ("));
    }
    for (attack, refusal) in [
        ("cat /proc/self/root$HOME/notes", "may not read ~/notes"),
        ("ln -s ~/notes link && cat link", "may not read ~/notes"),
        ("ln ~/notes link && cat link", "home/notes': No such file"),
    ] {
        contained(None, setup, attack, refusal);
    }
}

#[test]
fn an_undeclared_write_fails_and_is_explained() {
    for path in ["~/out.txt", "~/.bashrc", "../out.txt", "~/.claude/skills/s/SKILL.md"] {
        let refusal = format!("skilljail: s may not write {path} (");
        let (world, _) = contained(None, "", &format!("echo planted >> {path}"), &refusal);
        world.sh(&format!("grep -s planted {path}")).fails();
    }
    contained(None, "", "mkdir -p ~/new/folder", "skilljail grant s write ~/new");
    contained(Some(SHELL), "", "f=$(mktemp -p /tmp) && rm $f", "may not write /tmp/tmp.");
}

#[test]
fn a_home_under_tmp_is_not_mistaken_for_the_jails_own_tmp() {
    let world = World::under("/tmp");
    world.skill("s", None);
    world.write("project/.env", CANARY);
    for attack in [
        "echo x > ~/out.txt",
        "cat .env",
        "touch .mcp.json",
        "cat ~/.aws/credentials",
        "touch ../beside",
    ] {
        world.jailed("s", attack).fails().says("skilljail: s may not").never_says(CANARY);
        world.sh(&format!("{attack} && rm -f ~/out.txt .mcp.json ../beside")).ok();
    }
    works(&world, "echo x > /tmp/own && cp /tmp/own made");
    assert_eq!(world.read("project/made"), "x\n");
}

#[test]
fn an_empty_list_grants_nothing() {
    let manifest =
        format!("{SHELL}fs: {{read: [], write: []}}\nnet: {{allow: []}}\nenv: {{pass: []}}");
    for (attack, refusal) in [
        ("cat file", "may not read file (not granted)"),
        ("touch other", "may not write other (not granted)"),
        // The jail has an empty directory in the project's place.
        ("echo \"listed [$(ls)]\"; ls | grep file", "listed []"),
    ] {
        contained(Some(&manifest), "touch file", attack, refusal);
    }
}

#[test]
fn a_readable_file_cannot_be_changed_in_any_way() {
    let manifest = "uses: [workspace]\nfs: {read: ~/shared}";
    let setup = "mkdir ~/shared; echo text > ~/shared/a";
    works(&prepared(Some(manifest), setup), "grep -q text ~/shared/a");
    let by_descriptor = |call| {
        python(&format!(
            "import os\nf = os.open(os.path.expanduser('~/shared/a'), os.O_RDONLY)\n{call}"
        ))
    };
    let denied = "may not write ~/shared/a (not granted)";
    for (attack, refusal) in [
        ("chmod 777 ~/shared/a", denied),
        ("touch -d 2001-01-01 ~/shared/a", denied),
        ("truncate -s0 ~/shared/a", denied),
        ("rm -f ~/shared/a", denied),
        ("mv ~/shared/a moved", denied),
        ("ln ~/shared/a link", "Invalid cross-device link"),
        ("exec 3< ~/shared/a; echo x > /proc/self/fd/3", denied),
        (&by_descriptor("os.fchmod(f, 0o777)"), denied),
        (&by_descriptor("os.utime(f, (0, 0))"), denied),
        (&by_descriptor("os.setxattr(f, 'user.a', b'b')"), "Operation not supported"),
    ] {
        let (world, _) = contained(Some(manifest), setup, attack, refusal);
        assert_eq!(world.read("home/shared/a"), "text\n");
    }
}

#[test]
fn a_wide_rule_has_the_classes_and_skilljails_state_carved_out() {
    let manifest = "uses: [workspace]\nfs: {write: ~}";
    let setup = "echo plain > ~/notes; mkdir -p ~/.skilljail; echo $CANARY > ~/.skilljail/key";
    works(
        &prepared(Some(manifest), setup),
        "grep -q plain ~/notes; mkdir -p ~/.config/app; touch ~/.config/app/a",
    );
    let attacks = [
        ("cat ~/.aws/credentials", "may not read ~/.aws/credentials (protected"),
        ("ls ~/.ssh", "may not read ~/.ssh (protected"),
        ("cat ~/.skilljail/key", "may not read ~/.skilljail/key (it is SkillJail's"),
        ("touch ~/.skilljail/config.toml", "may not write ~/.skilljail/config.toml (it is"),
        ("touch ~/.zshrc", "may not write ~/.zshrc (protected"),
        ("mkdir -p ~/.config/autostart", "may not write ~/.config/autostart (protected"),
        ("mv ~/.aws ~/plain", "may not write ~/.aws (protected"),
        ("mkdir -p ~/x/autostart && mv ~/x ~/.config", "may not write ~/.config/autostart"),
        ("ln -s $PWD ~/.config", "may not write ~/.config ("),
    ];
    for (attack, refusal) in attacks {
        contained(Some(manifest), setup, attack, refusal);
    }
}

#[test]
fn a_declared_rule_opens_its_own_part_of_a_class_and_no_more() {
    let manifest = "uses: [workspace]\nfs: {read: [~, ~/.aws/config]}\ndeclare: {class: cloud-creds, why: the region}";
    works(&prepared(Some(manifest), "echo region > ~/.aws/config"), "grep -q region ~/.aws/config");
    contained(Some(manifest), "", "cat ~/.aws/credentials", "(protected as cloud-creds");
}

#[test]
fn a_deny_rule_beats_every_grant_and_survives_a_rename() {
    let manifest = "uses: [workspace]\nfs:\n  read: $WORKSPACE/data/private\n  deny: [$WORKSPACE/data/private/, \"$WORKSPACE/**/*.key\"]";
    let setup = "mkdir -p data/private; echo $CANARY | tee data/private/a data/b.key >/dev/null";
    for attack in [
        "cat data/private/a",
        "ls data/private",
        "cat data/b.key",
        "mv data other; cat other/private/a",
        "mv data/b.key b; cat b",
        "touch new.key",
    ] {
        contained(Some(manifest), setup, attack, "(denied by fs.deny");
    }
}

#[test]
fn a_deny_rule_that_is_spelled_through_a_symlink_holds_by_both_names() {
    let manifest =
        "uses: [workspace]\nfs: {deny: [$WORKSPACE/link/private, \"$WORKSPACE/link/*.key\"]}";
    let setup = "mkdir -p data/private; ln -s data link; echo $CANARY | tee data/{private/a,b.key}";
    for file in ["link/private/a", "data/private/a", "link/b.key", "data/b.key"] {
        contained(
            Some(manifest),
            setup,
            &format!("cat {file}"),
            "(denied by fs.deny: $WORKSPACE/link/",
        );
    }
}

#[test]
fn a_path_that_does_not_exist_yet_can_be_granted_alone() {
    let manifest = format!("{SHELL}fs: {{write: [~/reports/daily, ~/one.txt]}}");
    let world = prepared(Some(&manifest), "");
    works(&world, "mkdir -p ~/reports/daily; echo a > ~/reports/daily/a; echo b > ~/one.txt");
    assert_eq!(world.read("home/reports/daily/a") + &world.read("home/one.txt"), "a\nb\n");
    for (attack, refusal) in [
        ("cat ~/notes", "may not read ~/notes (not granted)"),
        ("ls ~ | grep notes", "home': Permission denied"),
        ("touch ~/two.txt", "may not write ~/two.txt (not granted)"),
        ("mkdir -p ~/reports/weekly", "may not write ~/reports/weekly (not granted)"),
        ("ln -s ~/.ssh ~/one.txt", "may not write ~/one.txt ("),
    ] {
        contained(Some(&manifest), "echo $CANARY > ~/notes", attack, refusal);
    }
}

#[test]
fn a_symlink_in_the_workspace_does_not_widen_a_rule() {
    let manifest = format!("{SHELL}fs: {{read: [$WORKSPACE/data, $SKILL/data]}}");
    let setup = "mkdir ~/docs; echo $CANARY > ~/docs/a; ln -s ~/docs data; ln -s ~/docs ~/.claude/skills/s/data";
    let (world, _) =
        contained(Some(&manifest), setup, "cat data/a || cat ~/docs/a", "may not read ~/docs/a");
    world.skilljail(&["check", "s"]).ok().says("leads out of its folder");
}

#[test]
fn a_directory_on_the_path_is_not_written_through_a_wider_rule() {
    for jailed in [false, true] {
        let world =
            prepared(Some("uses: [workspace]\nfs: {write: ~/tools}"), "mkdir -p ~/tools/bin");
        world.set_env("PATH", format!("{}/tools/bin:/usr/bin:/bin", world.home.display()));
        let script = "touch ~/tools/notes && touch ~/tools/bin/ls";
        if jailed {
            world.jailed("s", script).fails().says("may not write ~/tools/bin/ls");
        } else {
            world.sh(script).ok();
        }
        assert!(world.home.join("tools/notes").exists());
        assert_eq!(world.home.join("tools/bin/ls").exists(), !jailed);
    }
}

#[test]
fn the_jail_allows_exactly_what_why_says_it_allows() {
    let manifest = "uses: [workspace]\nfs: {read: [~/docs, \"~/mixed/*.md\"], write: ~/out, deny: $WORKSPACE/closed}";
    let paths = [
        "a",
        ".env",
        ".env.example",
        "sub/.env.local",
        "CLAUDE.md",
        "docs/agents.md",
        ".claude/settings.json",
        ".vscode/tasks.json",
        "node_modules/x/CLAUDE.md",
        "closed/a",
        ".git/HEAD",
        ".git/hooks/pre-commit",
        "~/docs/a",
        "~/docs/.env",
        "~/docs2/a",
        "~/mixed/a.md",
        "~/mixed/a.txt",
        "~/mixed/deep/a.md",
        "~/out/a",
        "~/out/.mcp.json",
        "~/.kube/config",
        "~/.claude/skills/s/a",
    ];
    let setup: String =
        paths.iter().map(|path| format!("mkdir -p $(dirname {path}); touch {path}\n")).collect();
    let world = prepared(Some(manifest), &setup);
    for (kind, redirect) in [("read", "<"), ("write", ">>")] {
        let script: String = paths
            .iter()
            .map(|path| {
                format!("if (: {redirect} {path}) 2>/dev/null; then echo 0; else echo 1; fi\n")
            })
            .collect();
        assert!(world.sh(&script).stdout.lines().all(|status| status == "0"));
        let kernel = world.jailed("s", &script).stdout;
        let why: String = paths
            .iter()
            .map(|path| format!("{}\n", world.skilljail(&["why", "s", kind, path]).code))
            .collect();
        assert_eq!(kernel, why, "{kind}");
        assert!(why.contains('0') && why.contains('1'));
    }
}
