//! What the kernel will start in order to run a file: its `#!` interpreter, its ELF loader, or
//! the libraries that a Mach-O file names.

use std::path::{Path, PathBuf};

use super::mach_o;
use crate::input::read_start;

/// Linkers put the program headers and the loader's name in the first page.
const HEADER_BYTES: u64 = 4096;
const PT_INTERP: u64 = 3;

#[derive(Debug, PartialEq)]
pub enum Needs {
    Path(PathBuf),
    /// To be looked up on `PATH`, as `env` does.
    Name(String),
    Library(PathBuf),
}

pub fn needs(program: &Path) -> Vec<Needs> {
    let start = read_start(program, HEADER_BYTES).unwrap_or_default();
    match &start[..] {
        [b'#', b'!', line @ ..] => {
            interpreters(String::from_utf8_lossy(line).lines().next().unwrap_or_default())
        }
        [0x7f, b'E', b'L', b'F', 2, 1, ..] => loader(&start).map(Needs::Path).into_iter().collect(),
        _ => mach_o::libraries(program, &start).into_iter().map(Needs::Library).collect(),
    }
}

/// The program that will read a `#!` script, by name or by path.
pub fn interpreter(script: &Path) -> Option<String> {
    read_start(script, 2).ok().filter(|start| start == b"#!")?;
    match needs(script).pop()? {
        Needs::Name(name) => Some(name),
        Needs::Path(path) => path.into_os_string().into_string().ok(),
        Needs::Library(_) => None,
    }
}

fn interpreters(line: &str) -> Vec<Needs> {
    let mut words = line.split_whitespace();
    let Some(first) = words.next().filter(|first| first.starts_with('/')) else {
        return Vec::new();
    };
    let mut needs = vec![Needs::Path(first.into())];
    if first.ends_with("/env") {
        let program = words.find(|word| !word.starts_with('-') && !word.contains('='));
        needs.extend(
            program.filter(|name| !name.contains('/')).map(|name| Needs::Name(name.into())),
        );
    }
    needs
}

/// For 64-bit little-endian ELF, the only kind that the jail's system-call filter lets run.
fn loader(elf: &[u8]) -> Option<PathBuf> {
    let bytes = |at: u64, size: u64| {
        elf.get(usize::try_from(at).ok()?..)?.get(..usize::try_from(size).ok()?)
    };
    let number = |at: u64, size| {
        Some(bytes(at, size)?.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
    };
    let (table, entry_size, count) = (number(32, 8)?, number(54, 2)?, number(56, 2)?);
    let mut entries = (0..count).filter_map(|index| table.checked_add(index * entry_size));
    let entry = entries.find(|&entry| number(entry, 4) == Some(PT_INTERP))?;
    let name = std::str::from_utf8(bytes(number(entry + 8, 8)?, number(entry + 32, 8)?)?).ok()?;
    name.starts_with('/').then(|| name.trim_end_matches('\0').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn env_options_and_assignments_are_not_the_interpreter() {
        let expected = [Needs::Path("/usr/bin/env".into()), Needs::Name("node".into())];
        assert_eq!(interpreters(" /usr/bin/env -S A=b node --flag"), expected);
    }
}
