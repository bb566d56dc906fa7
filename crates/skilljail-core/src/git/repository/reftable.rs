//! Reads the ref records of a reftable stack. gitoxide has no reader for this format.
//!
//! The format is in git's `Documentation/technical/reftable.adoc`. This scans each table's ref
//! blocks in order, where git seeks, so it refuses a table in which the two could differ.

use std::collections::BTreeMap;
use std::path::Path;

use gix_hash::ObjectId;

use super::file::{ReadError, Result, big_endian, read_whole};

const MAX_LIST_BYTES: u64 = 64 << 10;
/// For all the tables of a stack together, and again for their names once expanded.
const MAX_STACK_BYTES: u64 = 128 << 20;
const MAX_NAME_BYTES: usize = 4096;
/// A footer repeats the header, and adds five 64-bit positions and a CRC-32.
const FOOTER_EXTRA_BYTES: usize = 44;

#[derive(Clone)]
pub enum Target {
    Object(ObjectId),
    Symbolic(Vec<u8>),
}

impl Target {
    pub fn id(self) -> Option<ObjectId> {
        match self {
            Self::Object(id) => Some(id),
            Self::Symbolic(_) => None,
        }
    }
}

/// Refs by name, from a reftable stack or from `packed-refs`.
#[derive(Default)]
pub struct RefTable {
    pub refs: BTreeMap<Vec<u8>, Target>,
    /// Whether some table has an index of its ref blocks, which is not verified.
    pub has_index: bool,
    name_bytes: u64,
}

/// Applies the tables that `tables.list` names, oldest first.
pub fn read_stack(dir: &Path, hash: gix_hash::Kind) -> Result<RefTable> {
    let list = read_whole(&dir.join("tables.list"), MAX_LIST_BYTES)?.unwrap_or_default();
    let (mut table, mut budget) = (RefTable::default(), MAX_STACK_BYTES);
    for name in String::from_utf8_lossy(&list).split_terminator('\n') {
        let file = dir.join(name);
        let bytes = if name.contains('/') { None } else { read_whole(&file, budget)? };
        let bytes = bytes.unwrap_or_default();
        budget -= bytes.len() as u64;
        apply_table(&mut table, &bytes, hash).ok_or(ReadError::Malformed(file))?;
    }
    Ok(table)
}

fn apply_table(table: &mut RefTable, file: &[u8], hash: gix_hash::Kind) -> Option<()> {
    let header_bytes = match (file.get(..5)?, hash) {
        (b"REFT\x01", gix_hash::Kind::Sha1) => 24,
        (b"REFT\x02", _) => 28,
        _ => return None,
    };
    let (body, footer) = file.split_at(file.len().checked_sub(header_bytes + FOOTER_EXTRA_BYTES)?);
    let block_size = big_endian(body.get(5..8)?) as usize;
    table.has_index |= big_endian(&footer[header_bytes..][..8]) != 0;

    // The first block includes the file's header, and counts its offsets from the start of the file.
    let (mut start, mut skip, mut name) = (0, header_bytes, Vec::new());
    while body.get(start + skip) == Some(&b'r') {
        let length = big_endian(body.get(start + skip + 1..start + skip + 4)?) as usize;
        apply_block(table, body.get(start..start + length)?, skip + 4, &mut name, hash)?;
        let is_padded = body.get(start + length) == Some(&0);
        start += if is_padded { block_size.max(length) } else { length };
        skip = 0;
    }
    Some(())
}

/// `name` is that of the record before, since each record stores only how its name differs.
fn apply_block(
    table: &mut RefTable,
    block: &[u8],
    first_record: usize,
    name: &mut Vec<u8>,
    hash: gix_hash::Kind,
) -> Option<()> {
    // A block ends with the 24-bit offsets of its restart points, and then their 16-bit count.
    let (block, count) = block.split_last_chunk::<2>()?;
    let end = block.len().checked_sub(3 * big_endian(count) as usize)?;
    let mut restarts = block[end..].chunks(3).map(big_endian).peekable();
    let mut rest = block.get(first_record..end)?;
    while !rest.is_empty() {
        let offset = end - rest.len();
        let is_restart = restarts.next_if_eq(&(offset as u64)).is_some() || offset == first_record;
        let (prefix_bytes, suffix_and_type) = (varint(&mut rest)?, varint(&mut rest)?);
        let next = [name.get(..prefix_bytes)?, rest.split_off(..suffix_and_type >> 3)?].concat();
        table.name_bytes += next.len() as u64;
        let is_too_large = next.len() > MAX_NAME_BYTES || table.name_bytes > MAX_STACK_BYTES;
        if next <= *name || (is_restart && prefix_bytes != 0) || is_too_large {
            return None;
        }
        *name = next;
        let _update_index = varint(&mut rest)?;
        let target = match suffix_and_type & 7 {
            0 => None,
            // An ID, which for type 2 is followed by the ID that the tag peels to.
            count @ (1 | 2) => {
                let ids = rest.split_off(..count * hash.len_in_bytes())?;
                Some(Target::Object(ids[..hash.len_in_bytes()].try_into().ok()?))
            }
            3 => {
                let length = varint(&mut rest)?;
                Some(Target::Symbolic(rest.split_off(..length)?.into()))
            }
            _ => return None,
        };
        match target {
            Some(target) => table.refs.insert(name.clone(), target),
            None => table.refs.remove(name),
        };
    }
    // A restart point that is left over is not the start of a record.
    restarts.next().is_none().then_some(())
}

fn varint(rest: &mut &[u8]) -> Option<usize> {
    let mut byte = *rest.split_off_first()?;
    let mut value = usize::from(byte & 0x7f);
    while byte & 0x80 != 0 {
        byte = *rest.split_off_first()?;
        value = value.checked_add(1)?.checked_mul(128)? | usize::from(byte & 0x7f);
    }
    Some(value)
}
