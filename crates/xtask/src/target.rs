//! The platforms that a package has binaries for. `hooks/launch` looks for the same names.

use std::env::consts::{ARCH, OS};

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::mach_o;

/// The glibc of CentOS 7, and the oldest that Rust supports.
const OLDEST_GLIBC: &str = "2.17";
/// The oldest that Claude Code runs on. zig's own default is years later.
const OLDEST_MACOS: &str = "13.0";

#[derive(Clone, Copy, PartialEq)]
enum Os {
    Linux,
    Macos,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Target {
    pub triple: &'static str,
    os: Os,
    /// ELF's `e_machine` or Mach-O's `cputype`, as the bytes in an executable's header.
    machine: &'static [u8],
}

const TARGETS: [Target; 4] = [
    Target { triple: "x86_64-unknown-linux-gnu", os: Os::Linux, machine: &[0x3e, 0] },
    Target { triple: "aarch64-unknown-linux-gnu", os: Os::Linux, machine: &[0xb7, 0] },
    Target { triple: "x86_64-apple-darwin", os: Os::Macos, machine: &[7, 0, 0, 1] },
    Target { triple: "aarch64-apple-darwin", os: Os::Macos, machine: &[12, 0, 0, 1] },
];

impl Target {
    pub fn host() -> Option<Self> {
        let os = match OS {
            "linux" => Os::Linux,
            "macos" => Os::Macos,
            _ => return None,
        };
        TARGETS.into_iter().find(|target| target.os == os && target.triple.starts_with(ARCH))
    }

    /// The target as cargo-zigbuild takes it, with the glibc version after a Linux triple.
    pub fn with_libc(self) -> String {
        match self.os {
            Os::Linux => format!("{}.{OLDEST_GLIBC}", self.triple),
            Os::Macos => self.triple.into(),
        }
    }

    /// Environment variables for a build. See [`mach_o`] for why one for macOS is not stripped.
    pub fn build_variables(self) -> &'static [(&'static str, &'static str)] {
        match self.os {
            Os::Macos => &[
                ("MACOSX_DEPLOYMENT_TARGET", OLDEST_MACOS),
                ("CARGO_PROFILE_PREBUILT_STRIP", "none"),
            ],
            Os::Linux => &[("CARGO_PROFILE_PREBUILT_STRIP", "symbols")],
        }
    }

    /// Fails if a supported version of the system may refuse `file`, which is for this platform.
    pub fn check_loadable(self, file: &[u8]) -> Result<()> {
        if self.os == Os::Macos { mach_o::check(file, OLDEST_MACOS) } else { Ok(()) }
    }

    /// Whether `file` is an ELF or Mach-O file for this platform.
    pub fn can_run(self, file: &[u8]) -> bool {
        let (magic, offset) =
            if self.os == Os::Linux { (b"\x7fELF", 18) } else { (b"\xcf\xfa\xed\xfe", 4) };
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
