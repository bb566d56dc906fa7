//! Checks a program for macOS, which cannot be run where it is built.
//!
//! Stripping with Rust before 1.98 can leave the string table off its 8-byte boundary, and the
//! dynamic loader of macOS 27 refuses such a file: <https://github.com/rust-lang/rust/issues/157750>.

use anyhow::{Result, anyhow, ensure};
use object::LittleEndian;
use object::macho::MachHeader64;
use object::read::macho::MachHeader;

/// `oldest_macos` is a version such as `13.0`, on which the program must start.
pub fn check(file: &[u8], oldest_macos: &str) -> Result<()> {
    let malformed = |error| anyhow!("it is not a valid Mach-O file: {error}");
    let header = MachHeader64::<LittleEndian>::parse(file, 0).map_err(malformed)?;
    let mut commands = header.load_commands(LittleEndian, file, 0).map_err(malformed)?;
    let oldest = oldest_macos.split('.').map(str::parse).collect::<Result<Vec<u16>, _>>()?;
    while let Some(command) = commands.next().map_err(malformed)? {
        if let Some(table) = command.symtab().map_err(malformed)? {
            ensure!(
                table.stroff.get(LittleEndian).is_multiple_of(8),
                "its string table is not aligned, so macOS 27 may refuse it; build it with CARGO_PROFILE_RELEASE_STRIP=none"
            );
        }
        if let Some((version, _)) = command.build_version(LittleEndian).map_err(malformed)? {
            let needed = version.minos.get(LittleEndian);
            let (major, minor) = (needed.major(), u16::from(needed.minor()));
            ensure!(
                [major, minor][..] <= oldest[..],
                "it needs macOS {major}.{minor}; build it with MACOSX_DEPLOYMENT_TARGET={oldest_macos}"
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    /// A header with an `LC_SYMTAB` and an `LC_BUILD_VERSION`.
    fn program(strings_offset: u32, oldest_major: u32) -> Vec<u8> {
        let header = [0xfeed_facf, 0x0100_000c, 0, 2, 2, 48, 0, 0];
        let commands =
            [2, 24, 0, 0, strings_offset, 0, 0x32, 24, 1, oldest_major << 16, 27 << 16, 0];
        header.iter().chain(&commands).flat_map(|word| word.to_le_bytes()).collect()
    }

    #[test]
    fn a_misaligned_string_table_or_a_need_for_a_later_macos_is_refused() {
        let refusal = |file: &[u8]| super::check(file, "13.0").unwrap_err().to_string();
        super::check(&program(382_368, 13), "13.0").unwrap();
        assert!(refusal(&program(331_292, 13)).contains("not aligned"));
        assert!(refusal(&program(382_368, 15)).contains("needs macOS 15.0"));
        assert!(refusal(&program(382_368, 13)[..40]).contains("not a valid"));
    }
}
