//! What a repository held before the jail first touched it.
//!
//! The jail can write refs and objects, so the commits at the tips are noted before it does, and
//! every object that is read afterwards is held to its hash. Git serves only as the object reader.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use sha1::{Digest, Sha1};
use sha2::Sha256;
use skilljail_core::git::layout::is_repository;
use skilljail_core::input::consult;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Files;

const MAX_COMMITS: usize = 20_000;
const MAX_OBJECT_BYTES: usize = 16 << 20;

/// What a path is asked to have been.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Anything,
    Folder,
    File(&'a [u8]),
    Link(&'a [u8]),
}

pub struct History {
    git: Option<PathBuf>,
    /// By the git directory's inode, so that moving a repository does not make its history old.
    tips: HashMap<(u64, u64), Vec<String>>,
    /// A search that fails reads every commit, so its answer is kept.
    never_tracked: HashSet<CanonicalPath>,
    /// Worktrees whose `.git` file has gone, with where it led. Git may remove that first.
    former: HashMap<PathBuf, PathBuf>,
}

impl History {
    pub fn new(git: Option<PathBuf>) -> Self {
        Self { git, tips: HashMap::new(), never_tracked: HashSet::new(), former: HashMap::new() }
    }

    pub fn before_writing(&mut self, path: &CanonicalPath) {
        // `git status` writes the index, which holds no history.
        let is_index = path.ends_with("index.lock") || path.ends_with(".git/index");
        if !is_index && let Some(repository) = repository_holding(path) {
            self.tips_of(repository);
        }
    }

    pub fn before_removing_pointer(&mut self, pointer: &Path) {
        self.former.extend(
            pointer
                .parent()
                .and_then(|checkout| Some((checkout.into(), git_directory_of(checkout)?))),
        );
    }

    fn command(&self, repository: &Path) -> Option<Command> {
        let mut command = Command::new(self.git.as_ref()?);
        let env = [
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("GIT_ALLOW_PROTOCOL", "none"),
        ];
        command
            .env_clear()
            .envs(env)
            .env("GIT_DIR", repository)
            .current_dir("/")
            .stderr(Stdio::null());
        command.args(["-c", "core.fsmonitor=false"]);
        Some(command)
    }

    fn tips_of(&mut self, repository: &Path) -> Option<&[String]> {
        let key = repository.symlink_metadata().ok().map(|folder| (folder.dev(), folder.ino()))?;
        if !self.tips.contains_key(&key) {
            let command = self.command(repository).filter(|_| is_repository(repository, None));
            let listed = command
                .and_then(|mut git| git.args(["rev-list", "--all", "--no-walk"]).output().ok());
            let listed = listed
                .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
                .unwrap_or_default();
            self.tips.insert(key, listed.lines().map(String::from).collect());
        }
        self.tips.get(&key).map(Vec::as_slice)
    }

    /// Whether some commit from before had `entry` at this path of its checkout.
    pub fn had(&mut self, files: &Files, path: &CanonicalPath, entry: Entry) -> bool {
        let had = !self.never_tracked.contains(path) && self.search(files, path, entry).is_some();
        if !had && matches!(entry, Entry::Anything) {
            self.never_tracked.insert(path.clone());
        }
        had
    }

    fn search(&mut self, files: &Files, path: &CanonicalPath, wanted: Entry) -> Option<()> {
        let known =
            |folder: &Path| git_directory_of(folder).or_else(|| self.former.get(folder).cloned());
        let (checkout, git_directory) =
            path.ancestors().skip(1).find_map(|folder| Some((folder, known(folder)?)))?;
        let inside = CanonicalPath::resolve(&git_directory.join("HEAD")).ok()?;
        // Nothing is vetted in private storage, so a repository there has no history to trust.
        let repository = repository_holding(&inside).filter(|_| !files.is_private(&inside))?;

        let mut pending: VecDeque<String> = self.tips_of(repository)?.iter().cloned().collect();
        let mut seen: HashSet<String> = pending.iter().cloned().collect();
        let mut objects = Objects::open(self.command(repository)?)?;
        while let Some(id) = pending.pop_front() {
            let Some(commit) = objects.read("commit", &id) else { continue };
            let commit = String::from_utf8_lossy(&commit);
            let header = |name| {
                commit
                    .lines()
                    .take_while(|line| !line.is_empty())
                    .filter_map(move |line| line.strip_prefix(name))
            };
            let found = header("tree ")
                .next()
                .and_then(|tree| objects.look_up(tree, path.strip_prefix(checkout).ok()?));
            if found.is_some_and(|(mode, id)| matches(wanted, &mode, &id)) {
                return Some(());
            }
            pending.extend(
                header("parent ")
                    .filter(|parent| seen.len() < MAX_COMMITS && seen.insert((*parent).into()))
                    .map(String::from),
            );
        }
        None
    }
}

fn git_directory_of(checkout: &Path) -> Option<PathBuf> {
    let entry = Some(checkout.join(".git")).filter(|entry| entry.exists())?;
    let pointed = consult(&entry)
        .and_then(|text| Some(checkout.join(text.strip_prefix("gitdir: ")?.trim_end())));
    pointed.or(Some(entry))
}

/// The git directory that `path` lies in: `.git`, or a submodule's below it.
fn repository_holding(path: &CanonicalPath) -> Option<&Path> {
    let top = path
        .ancestors()
        .skip(1)
        .filter(|folder| folder.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git")))
        .last()?;
    let is_submodule = |folder: &&Path| {
        folder.starts_with(top.join("modules"))
            && folder.join("config").exists()
            && is_repository(folder, None)
    };
    Some(path.ancestors().find(is_submodule).unwrap_or(top))
}

fn matches(wanted: Entry, mode: &str, id: &str) -> bool {
    let is = |content: &[u8]| object_id("blob", content, id.len()) == id;
    match wanted {
        Entry::Anything => true,
        Entry::Folder => mode == "40000",
        Entry::Link(target) => mode == "120000" && is(target),
        // With `core.autocrlf`, a checkout has other line endings than its blob.
        Entry::File(content) => {
            mode.starts_with("100")
                && (is(content)
                    || std::str::from_utf8(content)
                        .is_ok_and(|text| is(text.replace("\r\n", "\n").as_bytes())))
        }
    }
}

fn object_id(kind: &str, content: &[u8], hex_digits: usize) -> String {
    let object = [format!("{kind} {}\0", content.len()).as_bytes(), content].concat();
    if hex_digits == 40 {
        hex::encode(Sha1::digest(object))
    } else {
        hex::encode(Sha256::digest(object))
    }
}

struct Objects {
    git: Child,
    output: BufReader<ChildStdout>,
}

impl Objects {
    fn open(mut git: Command) -> Option<Self> {
        let mut git = git
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .ok()?;
        Some(Self { output: BufReader::new(git.stdout.take()?), git })
    }

    fn read(&mut self, kind: &str, id: &str) -> Option<Vec<u8>> {
        // Git would take any other text for an expression to evaluate.
        if !matches!(id.len(), 40 | 64) || !id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return None;
        }
        self.git.stdin.as_mut()?.write_all(format!("{id}\n").as_bytes()).ok()?;
        let mut header = String::new();
        self.output.read_line(&mut header).ok()?;
        let size: usize = header.split_whitespace().nth(2)?.parse().ok()?;
        if size > MAX_OBJECT_BYTES {
            self.git.stdin = None;
            return None;
        }
        let mut content = vec![0; size + 1];
        self.output.read_exact(&mut content).ok()?;
        content.pop();
        (object_id(kind, &content, id.len()) == id).then_some(content)
    }

    /// The mode and id of `path` in a tree.
    fn look_up(&mut self, tree: &str, path: &Path) -> Option<(String, String)> {
        path.iter().try_fold((String::new(), tree.to_owned()), |(_, tree), wanted| {
            let content = self.read("tree", &tree)?;
            let mut rest = &content[..];
            loop {
                let (label, after) = rest.split_at(rest.iter().position(|&byte| byte == 0)?);
                let (id, after) = after[1..].split_at_checked(tree.len() / 2)?;
                let (mode, name) = label.split_at(label.iter().position(|&byte| byte == b' ')?);
                if &name[1..] == wanted.as_encoded_bytes() {
                    return Some((String::from_utf8_lossy(mode).into(), hex::encode(id)));
                }
                rest = after;
            }
        })
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        let _ = self.git.kill();
        let _ = self.git.wait();
    }
}
