//! Links GCC's unwinder in where there is one, so that no hook has to load a library for it.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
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
