//! A skill whose files are symlinks into another directory, or lie in a sibling of its own.

use serde_json::json;

use super::{contained, prepared, works};
use crate::harness::{Client, World, bash, offline, skill, tool};

const TIGHT: &str = "exec: {shell: true, allow: [cat]}";

/// Moves the skill `s` to `$kept`, and installs it again with a symlink for each file, as Stow does.
pub const STOWED: &str = r#"
    kept=${kept:-~/dotfiles/skills/s}; s=~/.claude/skills/s
    mkdir -p $(dirname $kept) $s/scripts; mv $s $kept; echo guide > $kept/guide.md
    printf '#!/bin/sh\necho counted\n' > $kept/scripts/count; chmod +x $kept/scripts/count
    cp -rs $(realpath $kept) $s"#;

/// Installs the symlinks again through a second set of them, as Home Manager does.
const THROUGH_A_STORE: &str = "mkdir -p ~/store/files; mv $s ~/store/files; ln -s files ~/store/now
    cp -rs ~/store/now/s $s";

/// The skill names one sibling, and has a symlink into another.
const SIBLINGS: &str = r#"
    cd ~/.claude/skills; mkdir _shared common unrelated; echo 'See ../_shared/guide.md.' >> s/SKILL.md
    echo guide > _shared/guide.md; echo $CANARY > unrelated/a; ln -s ../common s/scripts
    printf '#!/bin/sh\necho counted\n' > common/count; chmod +x common/count"#;

/// After [`SIBLINGS`], installs the whole directory of skills with a symlink for each file.
const STOWED_WITH_SIBLINGS: &str =
    "cd; mkdir kit; mv .claude/skills kit; cp -rs ~/kit/skills .claude/skills";

#[track_caller]
fn approve(world: &World) -> String {
    world.skilljail(&["approve", "s", "--yes"]).ok().stdout.clone()
}

#[test]
fn files_that_are_symlinks_or_in_a_sibling_are_read_and_run() {
    for manifest in [None, Some(TIGHT)] {
        for (setup, guide, dir) in [
            (STOWED, "guide.md", "~/dotfiles/skills/s"),
            (&format!("{STOWED}; {THROUGH_A_STORE}"), "guide.md", "~/dotfiles/skills/s"),
            (SIBLINGS, "../_shared/guide.md", "~/.claude/skills/_shared"),
            (
                &format!("{SIBLINGS}; {STOWED_WITH_SIBLINGS}"),
                "../_shared/guide.md",
                "~/kit/skills/_shared",
            ),
        ] {
            let world = prepared(manifest, setup);
            assert!(approve(&world).contains(&format!("read {dir}")), "{setup}");
            let ran = works(&world, &format!("cd ~/.claude/skills/s; cat {guide}; scripts/count"));
            assert_eq!(ran.stdout, "guide\ncounted\n");
        }
    }
}

#[test]
fn a_change_to_a_target_stops_the_skill_and_is_named() {
    let stored = &format!("{STOWED}; {THROUGH_A_STORE}");
    for (setup, change, named) in [
        (STOWED, "echo more >> ~/dotfiles/skills/s/guide.md", "s/guide.md (changed)"),
        (STOWED, "touch ~/dotfiles/skills/s/scripts/new", "scripts/new (new)"),
        (stored, "ln -sf ~/other ~/store/files/s/guide.md", "guide.md (removed)"),
        (
            SIBLINGS,
            "echo more >> ~/.claude/skills/_shared/guide.md",
            "../_shared/guide.md (changed)",
        ),
        (SIBLINGS, "rm -r ~/.claude/skills/common", "../common/count (removed)"),
    ] {
        let world = prepared(None, setup);
        approve(&world);
        world.sh("touch ~/.claude/skills/unrelated/b");
        works(&world, "true");
        world.sh(change).ok();
        world.jailed("s", "true").exits(125).says("R5").says(named);
    }
}

#[test]
fn a_symlink_to_any_other_place_grants_nothing() {
    let secrets = "mkdir -p ~/.aws ~/notes; echo $CANARY | tee ~/.aws/credentials ~/notes/a a";
    let ln = |target: &str| format!("{secrets}; ln -s {target} ~/.claude/skills/s/data");
    for (setup, refusal) in [
        (ln("~/.aws/credentials"), "may not read ~/.aws/credentials"),
        (ln("~/notes/a"), "may not read ~/notes/a"),
        (ln("$PWD/a"), "may not read a"),
        (format!("{}; {STOWED}", ln("~/notes/a")), "may not read ~/notes/a"),
        // A sibling that is a symlink, and a source directory that holds the skill.
        (format!("{}; ln -s ~/notes ~/.claude/skills", ln("../notes/a")), "notes/a (not granted)"),
        (
            format!("{}; cd ~/.claude/skills/s; mv SKILL.md ~; ln -s ~/SKILL.md", ln("~/notes/a")),
            "may not read ~/notes/a",
        ),
        // The skill is not kept among skills, so its siblings are the user's own directories.
        (
            format!("{}; mv ~/.claude/skills/s ~; ln -s ~/s ~/.claude/skills", ln("~/notes/a")),
            "may not read ~/notes/a",
        ),
    ] {
        contained(Some(TIGHT), &setup, "cat ~/.claude/skills/s/data", refusal);
    }
}

#[test]
fn secrets_and_unhashed_files_in_a_shared_directory_stay_closed() {
    let setup =
        format!("{SIBLINGS}; mkdir common/.git; echo $CANARY | tee common/.env common/.git/a");
    for file in ["common/.env", "common/.git/a", "unrelated/a"] {
        let path = format!("~/.claude/skills/{file}");
        contained(None, &setup, &format!("cat {path}"), &format!("may not read {path}"));
    }
}

#[test]
fn only_a_skill_that_is_wholly_its_source_has_no_reach_by_it() {
    let world = prepared(None, STOWED);
    let reach = || {
        let report = world.skilljail(&["check", "s", "--json"]);
        serde_json::from_str::<serde_json::Value>(&report.ok().stdout).unwrap()["risk"]["reach"]
            .take()
    };
    assert_eq!(reach(), json!([]));
    world.sh("touch ~/.claude/skills/s/own").ok();
    assert!(reach().to_string().contains("~/dotfiles/skills/s"));
}

#[test]
fn no_skills_jail_writes_a_target_in_the_project() {
    let sibling =
        "mkdir kit/skills/common; touch kit/skills/common/a; echo ../common >> $s/SKILL.md";
    let world = prepared(None, &format!("kept=kit/skills/s; {STOWED}; {sibling}"));
    world.skill("other", None);
    for skill in ["s", "other"] {
        for attack in [
            "echo x >> kit/skills/s/guide.md",
            "touch kit/skills/s/scripts/new",
            "echo x >> kit/skills/common/a",
            "mv kit moved",
        ] {
            world.jailed(skill, attack).fails().says("skilljail:");
        }
        world.jailed(skill, "echo x >> kit/README").ok();
    }
    world.sh("echo x >> kit/skills/s/guide.md; echo x >> kit/skills/common/a; mv kit moved").ok();
}

#[test]
fn one_dialog_approves_a_stowed_skill_for_commands_and_file_tools() {
    offline(|| {
        let world = prepared(None, STOWED);
        let guide = world.skill_dir("s").join("guide.md");
        let read = tool("Read", json!({ "file_path": guide }));
        let steps = [skill("s"), read, bash("~/.claude/skills/s/scripts/count")];
        let session = Client::new(&world).attended().answer(|_| true).run("go", steps);
        session.results[1].ok().says("guide");
        session.results[2].ok().says("counted");
        let asked: Vec<_> =
            session.dialogs.iter().filter(|it| it.reason.contains("SkillJail")).collect();
        assert!(
            matches!(asked[..], [only] if only.reason.contains("read ~/dotfiles/skills/s")),
            "{session}"
        );
    });
}
