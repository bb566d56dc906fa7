//! Fetches the pinned Claude Code clients, once per target directory.

use std::env;
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::process::Running;

const VERSION: &str = "2.1.358";
/// The oldest that SkillJail supports. It does not know `onFailure`.
const OLDEST_VERSION: &str = "2.1.280";
const DOWNLOAD_DEADLINE: Duration = Duration::from_secs(600);

/// Names a client executable to use in place of the pinned one.
pub const OVERRIDE: &str = "SKILLJAIL_TEST_CLIENT";
pub const OLDEST_OVERRIDE: &str = "SKILLJAIL_TEST_OLDEST_CLIENT";

pub fn client() -> PathBuf {
    find("claude-code", VERSION, OVERRIDE)
}

pub fn oldest_client() -> PathBuf {
    find("oldest-client", OLDEST_VERSION, OLDEST_OVERRIDE)
}

fn find(name: &str, version: &str, variable: &str) -> PathBuf {
    let path =
        env::var_os(variable).map_or_else(|| from_npm(name, version, variable), PathBuf::from);
    assert!(path.is_file(), "no client at {}", path.display());
    path::absolute(path).unwrap()
}

fn from_npm(name: &str, version: &str, variable: &str) -> PathBuf {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{version}"));
    let lock = fs::create_dir_all(&prefix).and_then(|()| File::create(prefix.join("lock")));
    let lock = lock.unwrap_or_else(|error| {
        let prefix = prefix.display();
        panic!("cannot install the client in {prefix}: {error}; set {variable}")
    });
    lock.lock().unwrap();

    let arch = match env::consts::ARCH {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => panic!("the client has no build for {other}"),
    };
    let package = format!("node_modules/@anthropic-ai/claude-code-linux-{arch}");
    let executable = prefix.join(package).join("claude");
    // An interrupted install can leave half an executable, and npm exits 0 when it fails to fetch
    // the optional package that holds it. So it takes both files to show that one finished.
    let finished = prefix.join("finished");
    if !(finished.exists() && executable.exists()) {
        let _ = fs::remove_dir_all(prefix.join("node_modules"));
        let mut npm = Command::new("npm");
        npm.args(["install", "--ignore-scripts", "--no-save"])
            .args(["--no-audit", "--no-fund", "--prefix"])
            .arg(&prefix)
            .arg(format!("@anthropic-ai/claude-code@{version}"))
            .stdin(Stdio::null());
        Running::start(&mut npm, DOWNLOAD_DEADLINE).finish().ok();
        fs::write(finished, "").unwrap();
    }
    executable
}
