//! Release builds for any target, with zig as the C compiler and the linker.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process::run;
use crate::target::Target;

/// The profile in the workspace's `Cargo.toml`.
const PROFILE: &str = "prebuilt";

pub struct Tools<'a> {
    checkout: &'a Path,
    directory: PathBuf,
}

impl<'a> Tools<'a> {
    pub fn install(checkout: &'a Path) -> Result<Self> {
        let directory =
            path_from_env("SKILLJAIL_CROSS_TOOLS", checkout.join("target/cross-tools"))?;
        run(Command::new(checkout.join("scripts/install-cross-tools")).arg(&directory))?;
        Ok(Self { checkout, directory })
    }

    /// Returns the directory that holds the binaries.
    pub fn build(&self, target: Target) -> Result<PathBuf> {
        let [rust, zig] = ["rust194/bin", "zigenv/bin"].map(|bin| self.directory.join(bin));
        let path = env::var_os("PATH").unwrap_or_default();
        let path = [rust.clone(), zig.clone()].into_iter().chain(env::split_paths(&path));
        // A separate target directory, since another compiler makes these builds.
        let target_dir =
            path_from_env("CARGO_TARGET_DIR", self.checkout.join("target"))?.join("cross");
        run(Command::new(zig.join("cargo-zigbuild"))
            .args(["zigbuild", "--profile", PROFILE, "--locked", "--package", "skilljail"])
            .args(["--target", &target.with_libc()])
            .current_dir(self.checkout)
            .env("CARGO_TARGET_DIR", &target_dir)
            .envs(target.build_variables().iter().copied())
            .env("PATH", env::join_paths(path)?)
            // The outer cargo sets `CARGO` to itself, and its toolchain lacks the cross targets.
            .env("CARGO", rust.join("cargo"))
            .env("RUSTC", rust.join("rustc")))?;
        Ok(target_dir.join(target.triple).join(PROFILE))
    }
}

fn path_from_env(variable: &str, default: PathBuf) -> Result<PathBuf> {
    Ok(std::path::absolute(env::var_os(variable).map_or(default, PathBuf::from))?)
}
