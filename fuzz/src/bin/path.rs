//! A path through a tree of symlinks, resolved by the broker and by the kernel.
#![no_main]

use std::fs::File;
use std::path::Path;
use std::sync::LazyLock;

#[path = "../../../crates/skilljail-broker/tests/properties/resolution.rs"]
mod resolution;

static START: LazyLock<File> = LazyLock::new(|| {
    let home = std::env::var_os("SKILLJAIL_FUZZ_HOME").expect("scripts/fuzz sets it");
    resolution::build_tree(&Path::new(&home).join("paths"))
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| resolution::check(&START, input));
