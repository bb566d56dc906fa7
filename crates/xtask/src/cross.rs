//! Release builds for any target, with zig as the C compiler and the linker.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::run;
use crate::target::Target;

pub struct Tools<'a> {
    checkout: &'a Path,
    folder: PathBuf,
}

impl<'a> Tools<'a> {
    pub fn install(checkout: &'a Path) -> Result<Self> {
        let folder = chosen("SKILLJAIL_CROSS_TOOLS", checkout.join("target/cross-tools"))?;
        run(Command::new(checkout.join("scripts/install-cross-tools")).arg(&folder))?;
        Ok(Self { checkout, folder })
    }

    /// Returns the folder that holds the binaries.
    pub fn build(&self, target: Target) -> Result<PathBuf> {
        let [rust, zig] = ["rust194/bin", "zigenv/bin"].map(|bin| self.folder.join(bin));
        let path = env::var_os("PATH").unwrap_or_default();
        let path = [rust.clone(), zig.clone()].into_iter().chain(env::split_paths(&path));
        // Apart from the usual builds, since another compiler makes these.
        let built = chosen("CARGO_TARGET_DIR", self.checkout.join("target"))?.join("cross");
        run(Command::new(zig.join("cargo-zigbuild"))
            .args(["zigbuild", "--release", "--locked", "--package", "skilljail", "--target"])
            .arg(target.with_libc())
            .current_dir(self.checkout)
            .env("CARGO_TARGET_DIR", &built)
            .env("PATH", env::join_paths(path)?)
            // The cargo that started this one names itself here, and has none of the targets.
            .env("CARGO", rust.join("cargo"))
            .env("RUSTC", rust.join("rustc")))?;
        Ok(built.join(target.triple).join("release"))
    }
}

fn chosen(variable: &str, default: PathBuf) -> Result<PathBuf> {
    Ok(std::path::absolute(env::var_os(variable).map_or(default, PathBuf::from))?)
}
