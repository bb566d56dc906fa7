//! Reads an executable's header for what it needs in order to start: a script's `#!` interpreter, an
//! ELF file's dynamic loader, or a Mach-O file's libraries.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use object::LittleEndian;
use object::elf::FileHeader64;
use object::macho::{self, MachHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::read::macho::{FatArch, MachHeader, MachOFatFile32};

use crate::input::read_prefix;

/// Linkers put an ELF file's program headers and `PT_INTERP` string in the first page.
const HEADER_BYTES: u64 = 4096;
const MAX_LOAD_COMMAND_BYTES: u64 = 64 << 10;

#[derive(Debug, PartialEq)]
pub enum Dependency {
    /// An interpreter or a dynamic loader.
    Path(PathBuf),
    /// An interpreter that `env` looks up on `PATH`.
    Name(String),
    Library(PathBuf),
}

pub fn dependencies(program: &Path) -> Vec<Dependency> {
    let prefix = read_prefix(program, HEADER_BYTES).unwrap_or_default();
    if let Some(line) = prefix.strip_prefix(b"#!") {
        interpreters(String::from_utf8_lossy(line).lines().next().unwrap_or_default())
    } else if let Some(loader) = elf_loader(&prefix) {
        vec![Dependency::Path(loader)]
    } else {
        mach_o_libraries(program, &prefix).into_iter().flatten().map(Dependency::Library).collect()
    }
}

/// The name or the path of the program that will interpret a `#!` script.
pub fn interpreter(script: &Path) -> Option<String> {
    read_prefix(script, 2).ok().filter(|prefix| prefix == b"#!")?;
    match dependencies(script).pop()? {
        Dependency::Name(name) => Some(name),
        Dependency::Path(path) => path.into_os_string().into_string().ok(),
        Dependency::Library(_) => None,
    }
}

fn interpreters(line: &str) -> Vec<Dependency> {
    let mut words = line.split_whitespace();
    let Some(first) = words.next().filter(|first| first.starts_with('/')) else {
        return Vec::new();
    };
    let mut found = vec![Dependency::Path(first.into())];
    if first.ends_with("/env") {
        let program = words.find(|word| !word.starts_with('-') && !word.contains('='));
        found.extend(
            program.filter(|name| !name.contains('/')).map(|name| Dependency::Name(name.into())),
        );
    }
    found
}

fn absolute_path(bytes: &[u8]) -> Option<PathBuf> {
    str::from_utf8(bytes).ok().filter(|path| path.starts_with('/')).map(PathBuf::from)
}

/// Only for 64-bit little-endian ELF, since the jail's seccomp filter lets no other kind run.
fn elf_loader(prefix: &[u8]) -> Option<PathBuf> {
    let header = FileHeader64::<LittleEndian>::parse(prefix).ok()?;
    let segments = header.program_headers(header.endian().ok()?, prefix).ok()?;
    absolute_path(segments.iter().find_map(|it| it.interpreter(LittleEndian, prefix).ok()?)?)
}

/// The libraries that have an absolute path. The rest are relative to the program, and so are part
/// of its runtime.
fn mach_o_libraries(program: &Path, prefix: &[u8]) -> Option<Vec<PathBuf>> {
    let offset = mach_o_offset(prefix)?;
    let (mut file, mut image) = (File::open(program).ok()?, Vec::new());
    file.seek(SeekFrom::Start(offset)).ok()?;
    file.take(MAX_LOAD_COMMAND_BYTES).read_to_end(&mut image).ok()?;
    let mut header = *MachHeader64::<LittleEndian>::parse(&*image, 0).ok()?;
    // Only a prefix of the file was read, so parse as many load commands as that holds.
    header.sizeofcmds.set(LittleEndian, (image.len() - size_of_val(&header)) as u32);
    let commands = header.load_commands(header.endian().ok()?, &*image, 0).ok()?;
    let libraries = commands.map_while(Result::ok).filter_map(|command| {
        absolute_path(command.string(LittleEndian, command.dylib().ok()??.dylib.name).ok()?)
    });
    Some(libraries.collect())
}

/// Where the Mach-O image starts. In a universal binary, that is the image for this CPU, or else
/// the first one, which Rosetta would run.
fn mach_o_offset(prefix: &[u8]) -> Option<u64> {
    let Ok(universal) = MachOFatFile32::parse(prefix) else {
        return MachHeader64::<LittleEndian>::parse(prefix, 0).ok().map(|_| 0);
    };
    let cpu =
        if cfg!(target_arch = "aarch64") { macho::CPU_TYPE_ARM64 } else { macho::CPU_TYPE_X86_64 };
    let images = universal.arches();
    Some(images.iter().find(|image| image.cputype() == cpu).or(images.first())?.offset().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn env_options_and_assignments_are_not_the_interpreter() {
        let expected = [Dependency::Path("/usr/bin/env".into()), Dependency::Name("node".into())];
        assert_eq!(interpreters(" /usr/bin/env -S A=b node --flag"), expected);
    }
}
