//! The libraries that a macOS program names in its header.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

const THIN: u32 = 0xfeed_facf;
/// Several programs in one file, behind a big-endian table.
const UNIVERSAL: u32 = 0xcafe_babe;
const OWN_PROCESSOR: u32 = if cfg!(target_arch = "aarch64") { 0x0100_000c } else { 0x0100_0007 };
/// Loaded, loaded if present, and loaded and exported again.
const LOAD_COMMANDS: [u32; 3] = [0xc, 0x8000_0018, 0x8000_001f];
const HEADER_BYTES: usize = 32;
const MAX_COMMAND_BYTES: u64 = 64 << 10;

/// Those with an absolute path. The others are relative to the program, and so part of its runtime.
pub fn libraries(program: &Path, start: &[u8]) -> Vec<PathBuf> {
    let read = |offset: u32| {
        let (mut file, mut image) = (File::open(program).ok()?, Vec::new());
        file.seek(SeekFrom::Start(offset.into())).ok()?;
        file.take(MAX_COMMAND_BYTES).read_to_end(&mut image).ok().map(|_| image)
    };
    own_image(start).and_then(read).map(|image| named_in(&image)).unwrap_or_default()
}

fn word(bytes: &[u8], at: usize) -> Option<[u8; 4]> {
    bytes.get(at..)?.first_chunk().copied()
}

/// Where the program for this processor starts; failing that the first, which Rosetta would run.
fn own_image(start: &[u8]) -> Option<u32> {
    if word(start, 0)? == THIN.to_le_bytes() {
        return Some(0);
    }
    let number = |at| word(start, at).map(u32::from_be_bytes);
    let count = number(4).filter(|_| number(0) == Some(UNIVERSAL))? as usize;
    let mut rows = (0..count.min(start.len() / 20)).map(|index| 8 + index * 20);
    number(rows.find(|&row| number(row) == Some(OWN_PROCESSOR)).unwrap_or(8) + 8)
}

fn named_in(image: &[u8]) -> Vec<PathBuf> {
    let number = |bytes, at| word(bytes, at).map(u32::from_le_bytes);
    let count = number(image, 16).filter(|_| number(image, 0) == Some(THIN)).unwrap_or(0);
    let mut rest = image.get(HEADER_BYTES..).unwrap_or_default();
    let commands = std::iter::from_fn(|| {
        let size = number(rest, 4).filter(|size| *size >= 8)?;
        rest.split_off(..size as usize)
    });
    let library = |command| {
        number(command, 0).filter(|kind| LOAD_COMMANDS.contains(kind))?;
        let name = command.get(number(command, 8)? as usize..)?.split(|byte| *byte == 0).next()?;
        std::str::from_utf8(name).ok().filter(|name| name.starts_with('/')).map(PathBuf::from)
    };
    commands.take(count as usize).filter_map(library).collect()
}
