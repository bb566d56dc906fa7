//! The platforms that a package has binaries for. `hooks/launch` looks for the same names.

use std::env::consts::{ARCH, OS};

use clap::ValueEnum;
use clap::builder::PossibleValue;

/// The glibc of CentOS 7, and the oldest that Rust supports.
const OLDEST_GLIBC: &str = "2.17";

#[derive(Clone, Copy, PartialEq)]
pub struct Target {
    pub triple: &'static str,
    os: &'static str,
    /// ELF's `e_machine` or Mach-O's `cputype`, as the bytes in an executable's header.
    machine: &'static [u8],
}

const TARGETS: [Target; 4] = [
    Target { triple: "x86_64-unknown-linux-gnu", os: "linux", machine: &[0x3e, 0] },
    Target { triple: "aarch64-unknown-linux-gnu", os: "linux", machine: &[0xb7, 0] },
    Target { triple: "x86_64-apple-darwin", os: "macos", machine: &[7, 0, 0, 1] },
    Target { triple: "aarch64-apple-darwin", os: "macos", machine: &[12, 0, 0, 1] },
];

impl Target {
    pub fn host() -> Option<Self> {
        TARGETS.into_iter().find(|target| target.os == OS && target.triple.starts_with(ARCH))
    }

    /// The target as cargo-zigbuild takes it, with the glibc version after a Linux triple.
    pub fn with_libc(self) -> String {
        match self.os {
            "linux" => format!("{}.{OLDEST_GLIBC}", self.triple),
            _ => self.triple.into(),
        }
    }

    /// Whether `file` is an ELF or Mach-O file for this platform.
    pub fn can_run(self, file: &[u8]) -> bool {
        let (magic, offset) =
            if self.os == "linux" { (b"\x7fELF", 18) } else { (b"\xcf\xfa\xed\xfe", 4) };
        file.starts_with(magic)
            && file.get(offset..).is_some_and(|rest| rest.starts_with(self.machine))
    }
}

impl ValueEnum for Target {
    fn value_variants<'a>() -> &'a [Self] {
        &TARGETS
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.triple))
    }
}
