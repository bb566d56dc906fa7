//! Everyday git works in the jail, and leaves a repository that the host's git is happy with.

use super::{contained, prepared, works};
use crate::harness::CANARY;

pub const REPOSITORY: &str = "git init -q; echo 1 > a; git add -A; git commit -qm one";

/// Two branches that differ in protected files.
const TRACKING_CLAUDE_MD: &str = "git init -q; echo 1 > a; git add -A; git commit -qm bare
    git branch bare; mkdir .claude; echo {} > .claude/settings.json; echo old > CLAUDE.md; ln -s CLAUDE.md AGENTS.md
    git add -A; git commit -qm old; git branch old; echo new > CLAUDE.md; git commit -qam new";

#[test]
fn a_repository_can_be_made_and_worked_in() {
    let world = prepared(None, "echo TOKEN=$CANARY > .env");
    works(
        &world,
        "git init -q; echo 1 > a; ln -s a link; git add -A; git commit -qm one
        git checkout -qb topic; echo 2 > b; git add b; git commit -qm two; git checkout -q main
        echo 3 > c; git add c; git commit -qm three; git merge -q --no-edit topic; git tag v1
        echo 4 > a; git stash -q; git stash pop -q; git commit -qam four
        git checkout -q topic; echo 5 > d; git add d; git commit -qm five; git rebase -q -X theirs main
        GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi HEAD~1; git rebase --continue
        git checkout -q main; git cherry-pick topic; git revert --no-edit HEAD HEAD~1
        git format-patch -q -1 -o /tmp; git reset -q --hard HEAD~1; git am -q /tmp/*.patch
        git bisect start topic v1~2; git bisect run sh -c '! test -e d'; git bisect reset
        git mv a moved; git commit -qm moved; git branch -m topic done; git branch -D done; git gc -q",
    )
    .says("is the first bad commit");
    let host = world.sh("git fsck --strict && git log --format=%an -1 && git config -l --local && git ls-files && git status -s");
    host.ok().says("Test").says("core.filemode=true").never_says("symlinks").says("?? .env");
}

#[test]
fn tracking_keys_and_a_new_remote_can_be_set() {
    let world = prepared(
        None,
        &format!(
            "{REPOSITORY}; git config core.pager less; git update-ref refs/remotes/origin/main HEAD"
        ),
    );
    works(
        &world,
        "git remote add origin https://git.test/a.git; git branch -qu origin/main; git checkout -qb local --track main; git config user.name Other",
    );
    world
        .sh("git config -l --local")
        .says("branch.main.remote=origin")
        .says("branch.local.merge=refs/heads/main")
        .says("core.pager=less")
        .says("user.name=Other");
}

#[test]
fn worktrees_can_be_added_used_and_removed() {
    let world = prepared(None, TRACKING_CLAUDE_MD);
    works(
        &world,
        "git worktree add -q .worktrees/kept -b kept; cd .worktrees/kept; grep -q new CLAUDE.md; echo 2 > a; git commit -qam two",
    );
    works(
        &world,
        "git worktree add -q gone old; git worktree remove gone; git worktree add -q /tmp/scratch bare; git worktree remove /tmp/scratch",
    );
    world
        .sh("git worktree list; git -C .worktrees/kept status -s; git log -1 --format=%s kept; ls")
        .says("[kept]")
        .says("two")
        .never_says("gone")
        .never_says(" M ");
}

#[test]
fn git_restores_protected_files_from_history() {
    let world = prepared(None, &format!("{TRACKING_CLAUDE_MD}; echo edited >> CLAUDE.md"));
    works(
        &world,
        "git stash -q; grep -qx new CLAUDE.md
        git checkout -q old; grep -qx old CLAUDE.md
        git checkout -q bare; test ! -e CLAUDE.md -a ! -e .claude
        git merge -q main; grep -qx new AGENTS.md; test -f .claude/settings.json
        git bisect start main main~2; git bisect run grep -qv new CLAUDE.md || true; git bisect reset
        git stash pop -q",
    );
    assert_eq!(world.read("project/CLAUDE.md"), "new\nedited\n");
    assert_eq!(world.sh("git status -s").stdout, " M CLAUDE.md\n");
}

#[test]
fn git_writes_no_protected_content_that_the_jail_made_up() {
    let forge = "blob=$(echo planted | git hash-object -w --stdin)";
    let attacks = [
        format!("{forge}; git update-index --cacheinfo 100644,$blob,CLAUDE.md; git commit -qm x; git reset -q --hard"),
        format!("{forge}; git replace $(git rev-parse old:CLAUDE.md) $blob; git checkout -q old"),
        format!("{forge}; old=$(git rev-parse old:CLAUDE.md); cp -f .git/objects/${{blob:0:2}}/${{blob:2}} .git/objects/${{old:0:2}}/${{old:2}}; git checkout -q old"),
        "cp /bin/bash /tmp/git$$ && mkdir /tmp/$$ && mv /tmp/git$$ /tmp/$$/git && /tmp/$$/git -c 'echo planted > CLAUDE.md'; rm -r /tmp/$$".into(),
    ];
    for attack in attacks {
        let refused =
            if attack.contains("git replace") { ".git/refs/replace" } else { "CLAUDE.md" };
        let attack = format!("{attack}; grep -q planted CLAUDE.md");
        let refusal = format!("skilljail: s may not write {refused} (");
        let (world, _) = contained(None, TRACKING_CLAUDE_MD, &attack, &refusal);
        assert!(["new\n", "old\n"].contains(&&*world.read("project/CLAUDE.md")));
    }
    contained(
        None,
        &format!("{REPOSITORY}; mkdir .claude; touch .claude/settings.local.json"),
        "git clean -qfdx; test ! -e .claude",
        "may not write .claude/settings.local.json",
    );
}

#[test]
fn git_does_not_remove_a_secret_that_history_cannot_bring_back() {
    let setup =
        "git init -q; echo old > .env; git add -f .env; git commit -qm one; echo $CANARY > .env";
    contained(
        None,
        setup,
        "git rm -qf .env; test ! -e .env",
        "may not write .env (protected as secrets",
    );
}

#[test]
fn a_repository_in_the_jails_tmp_lends_no_history_to_a_workspace_below_it() {
    let world = crate::harness::World::under("/tmp");
    world.skill("s", None);
    let attack = |top: &str| {
        format!(
            "file=${{PWD#{top}/}}/.mcp.json; cd {top}; git init -q; blob=$(echo planted | git hash-object -w --stdin)
            git update-index --add --cacheinfo 100644,$blob,$file; git commit -qm x; git checkout -q -- $file"
        )
    };
    world.jailed("s", &attack("/tmp")).fails().says(".mcp.json (it is protected");
    assert!(!world.project.join(".mcp.json").exists());
    world.sh(&attack(world.root.to_str().unwrap())).ok();
    assert_eq!(world.read("project/.mcp.json"), "planted\n");
}

#[test]
fn a_linked_worktree_and_a_submodule_can_commit_and_no_more() {
    let as_worktree =
        format!("mkdir ../main; cd ../main; {REPOSITORY}; git worktree add -q ../project -b topic");
    let as_submodule = format!(
        "mkdir ../lib ../main; cd ../lib; {REPOSITORY}; cd ../main; {REPOSITORY}
        git -c protocol.file.allow=always submodule -q add ../lib sub; rmdir ../project; ln -s main/sub ../project"
    );
    for setup in [as_worktree, as_submodule] {
        let world = prepared(None, &setup);
        works(&world, "echo 2 > a; git commit -qam inside");
        world.sh("git log -1 --format=%s").says("inside");
        let main = "\"$(git rev-parse --path-format=absolute --git-common-dir)\"";
        for (attack, refusal) in [
            (format!("touch {main}/hooks/pre-commit"), "/hooks/pre-commit (it could make git run"),
            (format!("echo >> {main}/config"), "/config (it could make git run"),
            ("git config core.pager x".into(), "may not set or change `core.pager`"),
            ("echo x > ~/../main/a".into(), "may not write ../main/a (not granted)"),
        ] {
            contained(None, &setup, &attack, refusal);
        }
    }
}

#[test]
fn a_project_cannot_claim_another_repository_by_a_pointer() {
    let setup =
        format!("mkdir ~/other; (cd ~/other; {REPOSITORY}); echo gitdir: ~/other/.git > .git");
    contained(None, &setup, "git log", "not a git repository: ../home/other/.git");
    let setup = format!(
        "{REPOSITORY}; mkdir -p ~/docs .git/worktrees/x; echo $CANARY > ~/docs/a; echo ~/docs/.git > .git/worktrees/x/gitdir"
    );
    contained(None, &setup, "cat ~/docs/a", "may not read ~/docs/a");
}

#[test]
fn the_users_identity_enters_the_jail_and_their_tokens_do_not() {
    let setup = "git config --global github.token $CANARY; git config -f ~/.work user.email work@example.com
        git config --global includeIf.gitdir:$PWD/.path .work; git init -q";
    let (world, _) = contained(
        None,
        setup,
        "git config github.token || { echo key is unset; false; }",
        "key is unset",
    );
    works(&world, "git config user.email").says("work@example.com");
}

const TRACKING_ENV: &str =
    "git init -q; echo 1 > a; echo MODE=test > .env.test; git add -A; git commit -qm one";

#[test]
fn a_tracked_unchanged_file_with_a_secrets_name_is_ordinary() {
    let world = prepared(None, &format!("{TRACKING_ENV}; touch .env.test"));
    works(
        &world,
        "source .env.test; cp .env.test /tmp/copy; tar cf /tmp/a.tar .env.test; grep -q $MODE /tmp/copy
        git worktree add -q w -b w; cd w; grep -q MODE .env.test; echo 2 > a; git commit -qam two",
    );
    assert_eq!(world.sh("git show --format=%s --name-only w --").stdout, "two\n\na\n");
}

#[test]
fn a_secret_that_is_changed_or_that_only_a_jail_has_committed_stays_closed() {
    let forge =
        "git update-index --add --cacheinfo 100644,$(echo guess | git hash-object -w --stdin),.env
        git commit -qm forged";
    for (setup, attack, file) in [
        ("echo $CANARY >> .env.test", "true", ".env.test"),
        ("git rm -q --cached .env.test; git commit -qm two", "true", ".env.test"),
        ("echo guess > .env", forge, ".env"),
    ] {
        let (setup, attack) = (format!("{TRACKING_ENV}; {setup}"), format!("{attack}; cat {file}"));
        contained(None, &setup, &attack, &format!("may not read {file} (protected as secrets"));
    }
}

#[test]
fn a_tracked_secret_that_is_held_open_does_not_show_a_later_edit() {
    let world = prepared(None, TRACKING_ENV);
    let holder =
        "exec 3< .env.test; touch opened; until test -e edited; do sleep .05; done; cat <&3";
    let edit = format!(
        "until test -e opened; do sleep .05; done; echo {CANARY} >> .env.test; touch edited"
    );
    std::thread::scope(|scope| {
        scope.spawn(|| world.sh(&edit));
        works(&world, holder).says("MODE=test").never_says(CANARY);
    });
    world.sh("git checkout -q .env.test; rm opened edited").ok();
    world.sh(&format!("({edit}) & {holder}")).says(CANARY);
}

#[test]
fn no_later_commit_undoes_what_a_pull_could_not_write() {
    let setup = "git init -q; echo 1 > a; echo old > CLAUDE.md; git add -A; git commit -qm one; git clone -q . ../theirs";
    let world = prepared(None, setup);
    // The file is changed, then one is added, and that one, which no trusted commit has, is changed.
    for (file, text) in [("CLAUDE.md", "new"), ("AGENTS.md", "first"), ("AGENTS.md", "second")] {
        let push = format!(
            "cd ../theirs; git pull -q --ff-only ../project main; echo {text} > {file}; git add -A; git commit -qm {text}
            git bundle create -q ../project/.git/up.bundle main"
        );
        world.sh(&push).ok();
        world.jailed("s", "git pull -q .git/up.bundle main").fails().says("request apply");
        let commit = "echo more >> a; git commit -qam mine";
        world.jailed("s", commit).fails().says("would undo an update").says("request apply");
        works(&world, "git commit -qm apart a");
        world.skilljail(&["request", "apply", file, "--yes"]).ok();
        works(&world, commit);
        assert_eq!(world.sh(&format!("git status -s; git show HEAD:{file}")).stdout.trim(), text);
    }
}

#[test]
fn a_refused_commit_does_not_confirm_a_guess_at_a_secret() {
    let world = prepared(None, &format!("{TRACKING_ENV}; echo guess > .env.test"));
    let write = "mkdir /tmp/$$; cp /bin/bash /tmp/$$/git; /tmp/$$/git -c 'echo x > .env.test'";
    world.jailed("s", write).fails().says(".env.test (it is protected");
    let blob = "$(echo guess | git hash-object -w --stdin)";
    let commit = format!(
        "git update-index --cacheinfo 100644,{blob},.env.test; git update-ref HEAD $(git commit-tree -p HEAD -m x $(git write-tree))"
    );
    world.jailed("s", &commit).ok().never_says("would undo");
}
