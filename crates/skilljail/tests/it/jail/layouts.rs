//! Machines and projects of unusual shape.

use super::git::REPOSITORY;
use super::{launcher, prepared, python, works};
use crate::harness::{CANARY, World};

#[test]
fn a_symlinked_home_and_skills_directory_work_in_a_project_with_no_claude_directory() {
    let world = prepared(
        None,
        "mv ~/.claude/skills ../skills; ln -s ../../skills ~/.claude/skills; ln -s home ../linked; ln -s project ../here",
    );
    world.set_env("HOME", world.root.join("linked"));
    works(&world, "cat ~/.claude/skills/s/SKILL.md; touch made").says("Instructions of s.");
    world.sh("cat ~/.aws/credentials").says(CANARY);
    world.jailed("s", "cat ~/.aws/credentials").fails().says("may not read ~/.aws/credentials");
}

#[test]
fn system_files_that_link_out_of_view_do_not_stop_localhost_resolving() {
    let world = prepared(None, "mkdir ../etc ../elsewhere; cp -a /etc/{passwd,group,alternatives} ../etc
        for name in hosts resolv.conf nsswitch.conf; do cp /etc/$name ../elsewhere; ln -s $PWD/../elsewhere/$name ../etc; done");
    world
        .write("project/probe", &python("import socket; print(socket.gethostbyname('localhost'))"));
    let run = format!("{} bash probe", launcher(&world));
    world
        .sh(&format!("unshare --map-root-user --mount sh -c 'mount --bind ../etc /etc && {run}'"))
        .ok()
        .says("127.0.0.1")
        .never_says("skilljail:");
}

#[test]
fn tools_and_rc_files_that_link_into_a_store_work() {
    let setup = "mkdir -p ../store/{tool/bin,profile/bin,files}; cp /usr/bin/id ../store/tool/bin/tool; ln -s ../../tool/bin/tool ../store/profile/bin
        echo $CANARY > ../store/files/rc; ln -sf $PWD/../store/files/rc ~/.bashrc; ln -s $PWD/../store/profile ~/.profile-link";
    let world =
        prepared(Some("uses: [coreutils]\nexec: {allow: tool, shell: true}\nfs: {read: ~}"), setup);
    world.set_env("PATH", format!("{}/.profile-link/bin:/usr/bin:/bin", world.home.display()));
    works(&world, "tool").says("uid=");
    world.sh("cat ~/.bashrc").says(CANARY);
    world.jailed("s", "cat ~/.bashrc").fails().says("protected as shell-rc").never_says(CANARY);
}

#[test]
fn wildcards_in_the_projects_own_name_are_plain_text() {
    let world = World::new();
    world.skill(
        "s",
        Some("uses: [coreutils]\nexec: {shell: true}\nfs: {write: \"$WORKSPACE/*.md\"}"),
    );
    let [odd, alike] =
        ["a[b] *{c,d} 'é'", "ab xc 'é'"].map(|name| world.write(format!("{name}/a.md"), CANARY));
    let workspace = odd.parent().unwrap().to_str().unwrap();
    let cat = |file: &std::path::Path| {
        world.skilljail(&[
            "run",
            "--skill",
            "s",
            "--yes",
            "--workspace",
            workspace,
            "--",
            "cat",
            file.to_str().unwrap(),
        ])
    };
    cat(&odd).ok();
    cat(&alike).fails().says("a.md (not granted)");
}

/// How many times a launch lists a directory, and how long the longest argument list is.
fn launch_effort(world: &World) -> (usize, usize) {
    let run = format!("{} true", launcher(world));
    // The first launch also chooses the backend.
    world.sh(&run).ok();
    let trace = world
        .sh(&format!("strace -yfqq -s 9999 -e trace=getdents64,execve {run}"))
        .ok()
        .stderr
        .clone();
    let longest = trace
        .lines()
        .filter_map(|line| Some(line.split_once("execve(")?.1.split_once(']')?.0.len()))
        .max();
    // The resource monitor lists `/proc` on a timer, so those listings vary with the load.
    let listings = trace.lines().filter_map(|line| line.split_once("getdents64("));
    (listings.filter(|(_, arguments)| !arguments.contains("</proc")).count(), longest.unwrap())
}

#[test]
fn a_launch_does_no_more_in_a_huge_tree_with_many_denied_files_and_a_symlink_loop() {
    let world =
        prepared(Some("uses: [workspace]\nfs: {deny: \"$WORKSPACE/**/*.key\"}"), "mkdir tree");
    launch_effort(&world);
    let small = launch_effort(&world);
    world.sh("cd tree; ln -s .. loop; mkdir {1..200}; for d in {1..200}; do touch $d/{1..100}.key $d/.env; done").ok();
    assert_eq!(launch_effort(&world), small);
    world.jailed("s", "cat tree/loop/tree/200/100.key").fails().says("denied by");
}

#[test]
fn three_hundred_worktrees_are_all_part_of_the_workspace() {
    let world = prepared(None, REPOSITORY);
    let (_, arguments) = launch_effort(&world);
    let add = "for n in {1..300}; do mkdir -p ../trees/$n .git/worktrees/$n; t=$(cd ../trees/$n; pwd)
        echo $t/.git > .git/worktrees/$n/gitdir; echo gitdir: $PWD/.git/worktrees/$n > $t/.git; done";
    world.sh(add).ok();
    assert_eq!(launch_effort(&world).1, arguments);
    works(&world, "touch ../trees/1/a ../trees/300/a");
    world.jailed("s", "touch ../trees/300/CLAUDE.md").fails().says("CLAUDE.md (protected");
}

#[test]
fn state_inside_the_workspace_or_open_to_others_is_refused() {
    let world = prepared(None, "mkdir -m 777 ../open");
    works(&world, "true");
    assert_eq!(world.sh("stat -c %a ~/.skilljail").stdout, "700\n");
    world.set_env("SKILLJAIL_HOME", world.project.join("state"));
    world.jailed("s", "true").exits(125).says("inside the workspace");
    world.set_env("SKILLJAIL_HOME", world.root.join("open"));
    world.jailed("s", "true").exits(125).says("other users");
    // Only root can `chown` a directory to another user. Anyone else uses `/usr`, which is root's.
    let theirs =
        world.sh("mkdir -m 755 ../theirs; chown 1 ../theirs && realpath ../theirs || echo /usr");
    world.set_env("SKILLJAIL_HOME", theirs.stdout.trim());
    world.jailed("s", "true").exits(125).says("other users");
}

#[test]
fn a_project_whose_name_is_not_utf8_is_jailed_like_any_other() {
    let world = World::new();
    world.approved("s", None);
    let run = launcher(&world);
    let inside = |script: &str| world.sh(&format!("mkdir -p $'\\xe9'; cd $'\\xe9'; {script}"));
    inside(&format!("echo {CANARY} > .env; cat .env")).says(CANARY);
    inside(&format!("{run} sh -c 'echo made > file; cat file .env'"))
        .says("made")
        .says(".env: Permission denied")
        .never_says(CANARY);
}

#[test]
fn a_jail_inherits_its_callers_cpu_affinity() {
    let world = World::new();
    world.approved("s", None);
    let run = launcher(&world);
    let cores = "grep Cpus_allowed_list /proc/self/status";
    for narrowing in ["", "taskset -c $(cut -d' ' -f39 /proc/self/stat)"] {
        let both = world.sh(&format!("{narrowing} sh -c '{cores}; {run} {cores}'"));
        let (outside, inside) = both.ok().stdout.split_once('\n').unwrap();
        assert_eq!(outside, inside.trim_end());
    }
}
