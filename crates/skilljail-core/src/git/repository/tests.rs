//! The reader against repositories that the real git made, whole and then tampered with.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;

/// Twelve similar commits, so that a repack makes deltas, and one of each kind of ref.
const HISTORY: &str = r#"mkdir -p a/b; ln -s a/b/f link; seq 500 > a/b/f
    for n in $(seq 12); do echo $n >> a/b/f; git add -A; git commit -qm $n; done
    git branch old HEAD~5; git branch gone HEAD~6; git branch -qD gone; git tag -am t v1 HEAD~7
    git tag blob HEAD:link; git worktree add -q --detach ../linked HEAD~8"#;

struct Fixture(tempfile::TempDir);

impl Fixture {
    fn new(init_options: &str, then: &str) -> Self {
        let fixture = Self(tempfile::tempdir().unwrap());
        fs::create_dir(fixture.0.path().join("main")).unwrap();
        fixture.sh(&format!("git init -qb main {init_options}; {HISTORY}; {then}"));
        fixture
    }

    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        shell.env("GIT_CONFIG_NOSYSTEM", "1").env("EMAIL", "a@example.com");
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "A");
            shell.env(format!("GIT_{role}_DATE"), "2020-01-01T00:00:00Z");
        }
        let output = shell.current_dir(self.0.path().join("main")).args(["-ec", script]).output();
        let output = output.unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn id(&self, revision: &str) -> ObjectId {
        self.sh(&format!("git rev-parse '{revision}'")).trim().parse().unwrap()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("main/.git").join(name)
    }

    /// Every file of `HEAD`, read as for a checkout.
    fn checkout(&self) -> Result<Vec<Vec<u8>>> {
        let mut repository = Repository::open(&self.path(""))?;
        repository.require_agreement_with_git()?;
        let mut blobs = Vec::new();
        for tree in repository.trees_named("HEAD")? {
            for file in repository.files(tree, None)? {
                blobs.push(repository.blob(file.id)?);
            }
        }
        Ok(blobs)
    }

    #[track_caller]
    fn assert_agrees_with_git(&self) {
        let mut repository = Repository::open(&self.path("")).unwrap();
        let Tips { commits, is_complete } = repository.tips().unwrap();
        assert!(is_complete);
        let mut tips: Vec<_> = commits.iter().map(|id| format!("{id}\n")).collect();
        tips.sort();
        assert_eq!(tips.concat(), self.sh("git rev-list --all --no-walk | LC_ALL=C sort"));

        repository.require_agreement_with_git().unwrap();
        for line in self.sh("git log --format='%H %s'").lines() {
            let (commit, last_line) = line.split_once(' ').unwrap();
            let tree = repository.commit(commit.parse().unwrap()).unwrap().tree;
            let (mode, blob) = repository.find(tree, "a/b/f".as_ref()).unwrap().unwrap();
            assert_eq!(mode, Mode::File);
            assert!(
                repository.blob(blob).unwrap().ends_with(format!("\n{last_line}\n").as_bytes())
            );
        }
        assert_eq!(repository.trees_named("HEAD").unwrap(), [self.id("HEAD^{tree}")]);
        assert!(repository.trees_named("origin/none").unwrap().is_empty());
    }
}

fn overwrite(file: &Path, bytes: &[u8]) {
    fs::set_permissions(file, fs::Permissions::from_mode(0o600)).unwrap();
    fs::write(file, bytes).unwrap();
}

fn replace_bytes(file: &Path, old: &[u8], new: &[u8]) {
    let mut bytes = fs::read(file).unwrap();
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    bytes[at..at + new.len()].copy_from_slice(new);
    overwrite(file, &bytes);
}

/// The reftable format came with git 2.45.
fn git_has_reftable() -> bool {
    let help = Command::new("git").args(["init", "-h"]).output().unwrap();
    let has =
        String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).contains("--ref-format");
    assert!(has || std::env::var_os("CI").is_none(), "CI needs git 2.45 or later");
    if !has {
        // Straight to stderr, since the test harness hides what `eprintln!` prints.
        let _ = writeln!(io::stderr(), "SKIPPED: the reftable cases need git 2.45 or later");
    }
    has
}

#[test]
fn every_storage_format_reads_as_it_does_for_git() {
    let ref_formats = ["", "--ref-format=reftable"];
    for refs in &ref_formats[..if git_has_reftable() { 2 } else { 1 }] {
        for hash in ["sha1", "sha256"] {
            let fixture = Fixture::new(&format!("--object-format={hash} {refs}"), "true");
            for step in [
                "true",
                "git gc -q; git multi-pack-index write; git branch -f old HEAD~4",
                "git -c repack.useDeltaBaseOffset=false repack -qadf",
            ] {
                fixture.sh(step);
                fixture.assert_agrees_with_git();
            }
            let mut linked = Repository::open(&fixture.path("worktrees/linked")).unwrap();
            assert_eq!(linked.trees_named("HEAD").unwrap(), [fixture.id("HEAD~8^{tree}")]);
        }
    }
}

#[test]
fn a_reftable_with_an_index_gives_its_tips_but_no_checkout() {
    if git_has_reftable() {
        let many = "seq -f 'create refs/heads/b%g HEAD~2' 2000 | git update-ref --stdin
            git branch zz HEAD~3; git pack-refs";
        let fixture = Fixture::new("--ref-format=reftable", many);
        let tips = Repository::open(&fixture.path("")).unwrap().tips().unwrap();
        assert!(tips.commits.contains(&fixture.id("zz")));
        assert!(matches!(fixture.checkout(), Err(ReadError::IndexedReftable)));
    }
}

#[test]
fn shared_and_shallow_clones_are_read() {
    for options in ["--shared ../origin", "--depth 2 \"file://$PWD/../origin\""] {
        let clone =
            format!("mkdir ../origin; mv .git ../origin; rm -r a link; git clone -q {options} .");
        Fixture::new("", &clone).assert_agrees_with_git();
    }
}

#[test]
fn only_what_differs_from_the_base_is_listed() {
    let fixture = Fixture::new("", "true");
    let [new, old] = ["HEAD^{tree}", "HEAD~^{tree}"].map(|it| fixture.id(it));
    let mut repository = Repository::open(&fixture.path("")).unwrap();
    let changed =
        TreeEntry { path: "a/b/f".into(), mode: Mode::File, id: fixture.id("HEAD:a/b/f") };
    assert_eq!(repository.files(new, Some(old)).unwrap(), [changed]);
    assert_eq!(repository.files(new, None).unwrap().len(), 2);
}

#[test]
fn a_forged_copy_of_an_object_is_refused_even_beside_a_genuine_one() {
    for keep_genuine in ["true", "git repack -qa"] {
        let fixture = Fixture::new("", keep_genuine);
        let [new, old] = ["HEAD:a/b/f", "HEAD~:a/b/f"]
            .map(|it| loose_path(&fixture.path("objects"), fixture.id(it)));
        overwrite(&new, &fs::read(old).unwrap());
        assert!(matches!(fixture.checkout(), Err(ReadError::BadObject(_))));
    }
}

#[test]
fn a_replace_ref_is_never_applied_and_stops_a_checkout() {
    let fixture = Fixture::new("", "git replace HEAD:a/b/f HEAD:link; git pack-refs --all");
    let blob = Repository::open(&fixture.path("")).unwrap().blob(fixture.id("HEAD:a/b/f"));
    assert!(blob.unwrap().starts_with(b"1\n2\n"));
    assert!(matches!(fixture.checkout(), Err(ReadError::Replaced(_))));
}

#[test]
fn a_forged_commit_graph_stops_a_checkout() {
    let fixture = Fixture::new("", "git commit-graph write --reachable");
    let [real, forged] = ["HEAD^{tree}", "HEAD~^{tree}"].map(|it| fixture.id(it));
    replace_bytes(&fixture.path("objects/info/commit-graph"), real.as_bytes(), forged.as_bytes());
    assert!(matches!(fixture.checkout(), Err(ReadError::BadObject(_))));
}

#[test]
fn a_forged_multi_pack_index_stops_a_checkout() {
    let fixture = Fixture::new("", "git repack -qad; git multi-pack-index write");
    let listing = fixture.sh("cat .git/objects/pack/*.idx | git show-index");
    let [real, forged] = ["HEAD:a/b/f", "HEAD~:a/b/f"].map(|name| {
        let id = fixture.id(name).to_string();
        let line = listing.lines().find(|line| line.contains(&id)).unwrap();
        // A row is the pack's number, which is 0, and then the offset.
        line.split(' ').next().unwrap().parse::<u64>().unwrap().to_be_bytes()
    });
    let file = fixture.path("objects/pack/multi-pack-index");
    let mut bytes = fs::read(&file).unwrap();
    let at = bytes.windows(8).rposition(|window| window == real).unwrap();
    bytes[at..at + 8].copy_from_slice(&forged);
    overwrite(&file, &bytes);
    assert!(matches!(fixture.checkout(), Err(ReadError::BadObject(_))));
}

#[test]
fn a_ref_that_cannot_be_followed_makes_the_tips_incomplete() {
    let fixture = Fixture::new("", "seq 2000 >> .git/refs/heads/old");
    let tips = Repository::open(&fixture.path("")).unwrap().tips().unwrap();
    assert!(!tips.is_complete && tips.commits[0] == fixture.id("HEAD"));
}

#[test]
fn a_fifo_or_an_unknown_format_is_an_error_that_names_it() {
    let fixture = Fixture::new("", "mkfifo .git/packed-refs");
    assert!(fixture.checkout().unwrap_err().to_string().contains("packed-refs"));
    fixture.sh("printf '[extensions]\\nobjectFormat = sha3\\n' >> .git/config");
    assert!(fixture.checkout().unwrap_err().to_string().contains("sha3"));
}

#[test]
fn damage_to_any_file_gives_an_error_or_genuine_content_and_never_a_panic() {
    let refs = if git_has_reftable() { "--ref-format=reftable" } else { "" };
    let fixture = Fixture::new(refs, "git gc -q; git multi-pack-index write");
    let genuine = fixture.checkout().unwrap();
    let dirs = ["objects/pack", "objects/info", "reftable"];
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for file in dirs.into_iter().flat_map(|dir| list_dir(fixture.path(dir))) {
        let original = fs::read(&file).unwrap();
        for round in 0..100 {
            let mut damaged = original.clone();
            let at = random.next_u32() as usize % damaged.len();
            match round % 4 {
                0 => damaged.truncate(at),
                _ => damaged[at] = random.next_u32() as u8,
            }
            overwrite(&file, &damaged);
            let _ = Repository::open(&fixture.path("")).and_then(|mut it| it.tips());
            let blobs = fixture.checkout().unwrap_or_default();
            assert!(blobs.iter().all(|blob| genuine.contains(blob)), "{}", file.display());
        }
        overwrite(&file, &original);
    }
}
