//! Trusted history works whichever way a repository stores its objects and refs.

use crate::jail::{prepared, works};

const TWO_VERSIONS: &str = "echo old > CLAUDE.md; git add -A; git commit -qm one
    git switch -qc side; echo new > CLAUDE.md; git commit -qam two; git gc -q";
const PLANT: &str =
    "git update-index --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),CLAUDE.md
    git commit -qm planted";

#[test]
fn git_restores_trusted_versions_and_no_others_in_every_format() {
    // A git older than 2.45 has no reftable, and ignores the variable.
    for init in
        ["git init -q --object-format=sha256", "GIT_DEFAULT_REF_FORMAT=reftable git init -q"]
    {
        let world = prepared(None, &format!("{init}; {TWO_VERSIONS}"));
        works(&world, "git switch -q main");
        assert_eq!(world.read("project/CLAUDE.md"), "old\n", "{init}");
        works(&world, PLANT);
        world.jailed("s", "git checkout -q HEAD -- CLAUDE.md").says("no jail can have made");
        assert_eq!(world.read("project/CLAUDE.md"), "old\n", "{init}");
    }
}
