//! Times inference on every skill below the directories given, and on ten times each skill's files.
//!
//! `cargo run --release -p skilljail-infer --example bench -- [--drafts] DIRECTORY…`
//!
//! With `--drafts` it prints each draft as a line of JSON instead, for reading false positives.

#![forbid(unsafe_code)]

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use skilljail_core::input::list_dir;
use skilljail_core::manifest::Manifest;
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::{INSTRUCTIONS, Skill};
use skilljail_infer::{Draft, Options, infer};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Ten copies of a file this long still fit the limit on one file.
const REPEATABLE_BYTES: u64 = 50 << 10;

fn main() -> Result<()> {
    let (flags, directories): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|it| it == "--drafts");
    let files = directories.iter().flat_map(|directory| files_below(Path::new(directory)));
    let instructions = files.filter(|file| file.ends_with(INSTRUCTIONS));
    let skills: Vec<PathBuf> =
        instructions.filter_map(|file| Some(file.parent()?.into())).collect();
    if skills.is_empty() {
        return Err("no skill was found; give directories that hold SKILL.md files".into());
    }
    let (mut times, mut ratios) = (Vec::new(), Vec::new());
    for root in &skills {
        let (draft, once) = timed(root)?;
        if Manifest::parse(&draft.manifest())? != Manifest::workspace_only() {
            return Err(format!("the draft for {} grants too much", root.display()).into());
        }
        if !flags.is_empty() {
            println!("{}", serde_json::json!({ "skill": root, "draft": draft }));
            continue;
        }
        times.push(once);
        if let Some(larger) = tenfold(root)? {
            ratios.push(timed(larger.path())?.1 / once);
        }
    }
    report("milliseconds a skill", times);
    report("ratio for ten times the input", ratios);
    Ok(())
}

/// The best of three runs, in milliseconds.
fn timed(root: &Path) -> Result<(Draft, f64)> {
    let skill = Skill {
        name: "bench".into(),
        id: "bench".into(),
        root: CanonicalPath::resolve(&root.canonicalize()?)?,
        found_at: root.into(),
        plugin: None,
    };
    let mut best = (Draft::default(), f64::INFINITY);
    for _ in 0..3 {
        let start = Instant::now();
        let draft = infer(&skill, Options::default())?;
        best = (draft, best.1.min(start.elapsed().as_secs_f64() * 1000.0));
    }
    Ok(best)
}

/// A copy in which each file is ten times as long, unless that would pass the limit on a file.
fn tenfold(root: &Path) -> Result<Option<tempfile::TempDir>> {
    let copy = tempfile::tempdir()?;
    for file in files_below(root) {
        if file.metadata()?.len() > REPEATABLE_BYTES {
            return Ok(None);
        }
        let target = copy.path().join(file.strip_prefix(root)?);
        fs::create_dir_all(target.parent().ok_or("a file has no parent")?)?;
        fs::write(target, [fs::read(&file)?, b"\n".into()].concat().repeat(10))?;
    }
    Ok(Some(copy))
}

fn files_below(root: &Path) -> Vec<PathBuf> {
    let (mut files, mut directories) = (Vec::new(), vec![root.to_path_buf()]);
    while let Some(directory) = directories.pop() {
        for path in list_dir(directory).into_iter().filter(|path| !path.is_symlink()) {
            if path.is_dir() { directories.push(path) } else { files.push(path) }
        }
    }
    files
}

fn report(what: &str, mut figures: Vec<f64>) {
    figures.sort_by(f64::total_cmp);
    if let Some(max) = figures.last() {
        let (count, at) = (figures.len(), |percent: usize| figures[figures.len() * percent / 100]);
        println!("{what}: median {:.1}, p90 {:.1}, max {max:.1} ({count} skills)", at(50), at(90));
    }
}
