//! Gives a checkout's `target/PROFILE` the eight programs that version 0.1.0 built there, as symlinks
//! to `skilljail`, which goes by the name that it was started under. Scripts that start a hook from
//! that directory thus keep working, with nothing more to link. `cargo install` copies none of them.

use std::env;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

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
