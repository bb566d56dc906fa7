//! Lays out the plugin with its binaries, and zips it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use skilljail_core::input::{list_dir, read_optional_json};
use skilljail_core::skill::sha256;

use crate::process::run;
use crate::target::Target;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TREE: &str = "skilljail";

/// There is no top-level `bin/`, because some marketplaces refuse a plugin that has one.
const SHIPPED: [&str; 9] = [
    ".claude-plugin",
    "commands",
    "docs",
    "hooks/hooks.json",
    "hooks/launch",
    "hooks/unsupported.json",
    "hooks/unsupported-commands.json",
    "skills",
    "LICENSE",
];

/// Claude Code upgrades a plugin only when the version in its manifest changes.
pub fn check_version(checkout: &Path) -> Result<()> {
    let found = &read_optional_json(checkout.join(".claude-plugin/plugin.json"))["version"];
    ensure!(
        found == VERSION,
        ".claude-plugin/plugin.json has version {found} and Cargo.toml has \"{VERSION}\"; make them the same"
    );
    Ok(())
}

/// Returns the paths that it created in `out`. An existing package stays until the new one is
/// complete.
pub fn write(checkout: &Path, builds: &[(Target, PathBuf)], out: &Path) -> Result<Vec<PathBuf>> {
    let old = out.join(TREE);
    ensure!(
        !old.exists() || old.join("SHA256SUMS").exists(),
        "{} is not a package, and would be replaced; give another --out",
        old.display()
    );
    fs::create_dir_all(out).with_context(|| format!("cannot make {}", out.display()))?;
    let staging = tempfile::tempdir_in(out)?;
    let mut tree = PackageTree { root: staging.path().join(TREE), sums: String::new() };
    let readme = Some("README.md").filter(|name| checkout.join(name).exists());
    for name in SHIPPED.into_iter().chain(readme) {
        tree.copy(checkout, &checkout.join(name))?;
    }
    for (target, directory) in builds {
        let (file, triple) = (directory.join("skilljail"), target.triple);
        let bytes = read(&file)?;
        ensure!(target.can_run(&bytes), "{} is not a program for {triple}", file.display());
        target.check_loadable(&bytes).with_context(|| file.display().to_string())?;
        tree.add(Path::new(&format!("hooks/{triple}/skilljail")), &bytes, true)?;
    }
    fs::write(tree.root.join("SHA256SUMS"), &tree.sums)?;

    let zip = format!("{TREE}-{VERSION}.zip");
    let (zip_file, zip_sum) = (staging.path().join(&zip), format!("{zip}.sha256"));
    run(Command::new("zip").args(["-qrX"]).arg(&zip_file).arg(".").current_dir(&tree.root))?;
    fs::write(staging.path().join(&zip_sum), sum_line(&read(&zip_file)?, Path::new(&zip)))?;

    if old.exists() {
        fs::remove_dir_all(old)?;
    }
    let move_to_out = |name: &str| {
        fs::rename(staging.path().join(name), out.join(name))?;
        Ok(out.join(name))
    };
    [TREE, &zip, &zip_sum].into_iter().map(move_to_out).collect()
}

struct PackageTree {
    root: PathBuf,
    sums: String,
}

impl PackageTree {
    fn copy(&mut self, checkout: &Path, path: &Path) -> Result<()> {
        if path.is_dir() {
            return list_dir(path).iter().try_for_each(|entry| self.copy(checkout, entry));
        }
        let bytes = read(path)?;
        let is_program = path.metadata()?.permissions().mode() & 0o100 != 0;
        self.add(path.strip_prefix(checkout)?, &bytes, is_program)
    }

    fn add(&mut self, name: &Path, bytes: &[u8], is_program: bool) -> Result<()> {
        let file = self.root.join(name);
        fs::create_dir_all(file.parent().unwrap_or(&self.root))?;
        fs::write(&file, bytes).with_context(|| format!("cannot write {}", file.display()))?;
        fs::set_permissions(&file, Permissions::from_mode(if is_program { 0o755 } else { 0o644 }))?;
        self.sums += &sum_line(bytes, name);
        Ok(())
    }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

/// A line in the format of `sha256sum --check`.
fn sum_line(bytes: &[u8], name: &Path) -> String {
    format!("{}  {}\n", sha256(bytes), name.display())
}
