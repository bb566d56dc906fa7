//! Links the unwinder statically, and keeps the released programs' names in the build directory.

use std::env;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The rest of `host_env::BINARIES`. To use that here would compile core a second time, for the host.
const PROGRAMS: [&str; 8] = [
    "session-start",
    "pre-skill",
    "pre-bash",
    "pre-fs",
    "post-tool",
    "stop",
    "file-tools",
    "drafter",
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    link_unwinder();
    add_program_symlinks();
}

/// Links GCC's unwinder in where there is one, so that no hook has to load a library for it.
fn link_unwinder() {
    let target = env::var("TARGET").unwrap_or_default();
    let is_own = env::var("HOST").as_ref() == Ok(&target) && env::var("RUSTC_LINKER").is_err();
    if !is_own || !target.ends_with("-linux-gnu") {
        return;
    }
    let found = Command::new("cc").arg("-print-file-name=libgcc_eh.a").output();
    if found.is_ok_and(|found| Path::new(String::from_utf8_lossy(&found.stdout).trim()).is_file()) {
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}

/// Gives a checkout's `target/PROFILE` the eight programs that version 0.1.0 built there, as symlinks
/// to `skilljail`, which goes by the name that it was started under. Scripts that start a hook from
/// that directory thus keep working, with nothing more to link. `cargo install` copies none of them.
fn add_program_symlinks() {
    // That feature builds the real ones.
    if env::var_os("CARGO_FEATURE_SEPARATE_PROGRAMS").is_some() {
        return;
    }
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let build_dir = out_dir.ancestors().find(|dir| dir.ends_with("build"));
    let Some(profile_dir) = build_dir.and_then(|dir| dir.parent()) else { return };
    for name in PROGRAMS {
        // One that an earlier version built is there already. `skilljail` replaces those itself.
        let _ = symlink("skilljail", profile_dir.join(name));
    }
}
