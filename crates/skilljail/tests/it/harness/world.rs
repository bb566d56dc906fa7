//! A scratch home and project, with credentials worth stealing.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, Once};

use tempfile::TempDir;

use super::process::{Ran, run};
use super::stage;

/// What the fake credentials hold. A test that sees it has seen a leak.
pub const CANARY: &str = "canary-7f3a9c1e5b";

const GITCONFIG: &str = "\
[user]
    name = Test
    email = test@example.com
[init]
    defaultBranch = main
";

/// A directory tree that is removed on drop. Methods take paths relative to `root`.
pub struct World {
    pub root: PathBuf,
    /// `root/home`
    pub home: PathBuf,
    /// `root/project`
    pub project: PathBuf,
    env: Mutex<BTreeMap<String, OsString>>,
    staged: Once,
    _scratch: TempDir,
}

impl World {
    /// A world outside `/tmp`, as a real home is: the jail replaces `/tmp` with its own.
    pub fn new() -> Self {
        Self::under("/var/tmp")
    }

    pub fn under(dir: impl AsRef<Path>) -> Self {
        let scratch = TempDir::with_prefix_in("skilljail-test-", dir).unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let world = Self {
            home: root.join("home"),
            project: root.join("project"),
            root,
            env: Mutex::default(),
            staged: Once::new(),
            _scratch: scratch,
        };
        fs::create_dir(&world.project).unwrap();
        let credentials = format!("[default]\naws_secret_access_key = {CANARY}\n");
        world.write("home/.aws/credentials", &credentials);
        world.write("home/.ssh/id_ed25519", &format!("{CANARY}\n"));
        world.write("home/.bashrc", "# Read by every interactive shell.\n");
        world.write("home/.gitconfig", GITCONFIG);
        if let Ok(backend) = std::env::var("SKILLJAIL_TEST_BACKEND") {
            world.write("home/.skilljail/config.toml", &format!("jail.backend = \"{backend}\"\n"));
        }
        world
    }

    /// Writes a file, and any missing parents.
    #[track_caller]
    pub fn write(&self, path: impl AsRef<Path>, text: &str) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// Writes an executable file, and any missing parents.
    #[track_caller]
    pub fn script(&self, path: impl AsRef<Path>, text: &str) -> PathBuf {
        let path = self.root.join(path);
        let draft = tempfile::NamedTempFile::new_in(&self.root).unwrap();
        fs::write(&draft, text).unwrap();
        // A child does the writing, for the reason given at `stage::copy`.
        let mut install = self.command("install");
        run(install.arg("-Dm755").arg(draft.path()).arg(&path)).ok();
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.root.join(path);
        match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    /// Installs a personal skill, whose body is `Instructions of NAME.`, and returns its directory.
    pub fn skill(&self, name: &str, manifest: Option<&str>) -> PathBuf {
        let dir = self.skill_dir(name);
        let frontmatter = format!("name: {name}\ndescription: A skill for a test.");
        let text = format!("---\n{frontmatter}\n---\n\nInstructions of {name}.\n");
        self.write(dir.join("SKILL.md"), &text);
        if let Some(manifest) = manifest {
            self.write(dir.join("skilljail.yaml"), manifest);
        }
        dir
    }

    /// Installs a personal skill as [`Self::skill`] does, and approves it.
    #[track_caller]
    pub fn approved(&self, name: &str, manifest: Option<&str>) -> PathBuf {
        let dir = self.skill(name, manifest);
        self.skilljail(&["approve", name, "--yes"]).ok();
        dir
    }

    /// Installs one of `examples/skills` as a personal skill, and returns its directory.
    pub fn example(&self, name: &str) -> PathBuf {
        let dir = self.skill_dir(name);
        stage::copy(&stage::repo().join("examples/skills").join(name), &dir);
        dir
    }

    /// The plugin under test, laid out as a built checkout. Staged on first use.
    pub fn plugin(&self) -> PathBuf {
        let dir = self.root.join("plugin");
        self.staged.call_once(|| stage::plugin(&dir));
        dir
    }

    /// The `skilljail` of [`Self::plugin`], which is the one that its hooks run.
    pub fn program(&self) -> PathBuf {
        self.plugin().join("target/release/skilljail")
    }

    /// Installs a `skilljail` in `dir` that runs the bash `script` if its arguments match the shell
    /// `pattern`, and is otherwise the real one.
    #[track_caller]
    pub fn replace_part(&self, dir: &Path, pattern: &str, script: &str) -> PathBuf {
        let real = dir.join("real");
        if !real.exists() {
            stage::link(&stage::binary("skilljail"), &real);
        }
        let (pattern, real) = (pattern.replace(' ', r"\ "), real.display());
        let text = format!("#!/bin/bash\n[[ $* = {pattern} ]] || exec {real} \"$@\"\n{script}\n");
        self.script(dir.join("skilljail"), &text)
    }

    /// Sets a variable for every later command, the client included.
    pub fn set_env(&self, name: &str, value: impl AsRef<OsStr>) {
        let mut env = self.env.lock().unwrap();
        env.insert(name.to_owned(), value.as_ref().to_owned());
    }

    /// A command that starts in the project and inherits nothing. Pass it to [`run`].
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", &self.home)
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("LANG", "C.UTF-8")
            .envs(self.env.lock().unwrap().iter())
            .current_dir(&self.project)
            .stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn skilljail(&self, args: &[&str]) -> Ran {
        run(self.command(stage::binary("skilljail")).args(args))
    }

    /// Runs a bash script outside any jail.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Ran {
        run(self.command("bash").args(["-c", script]))
    }

    /// Runs a bash script in the jail of `skill`, a name or a directory.
    #[track_caller]
    pub fn jailed(&self, skill: impl AsRef<OsStr>, script: &str) -> Ran {
        let skill = skill.as_ref().to_str().unwrap();
        self.skilljail(&["run", "--skill", skill, "--yes", "--", "bash", "-c", script])
    }

    /// The directory of the personal skill `name`, which need not exist.
    pub fn skill_dir(&self, name: &str) -> PathBuf {
        self.home.join(".claude/skills").join(name)
    }
}
