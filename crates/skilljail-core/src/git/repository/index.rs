//! Looks an object ID up in git's three kinds of index file: a pack's index, a multi-pack index and
//! a commit-graph. Each has a fan-out table, a sorted list of IDs, and a row of data for each ID.
//!
//! The formats are in `gitformat-pack(5)` and `gitformat-commit-graph(5)`. An index is only a claim:
//! what it leads to is checked against its hash.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;

use super::file::{RepoFile, Result, big_endian};

const FANOUT_BYTES: usize = 256 * 4;
const PACK_INDEX_V2: &[u8] = b"\xfftOc\0\0\0\x02";
/// Set in a 32-bit pack offset that is a position in the table of 64-bit offsets instead.
const LARGE_OFFSET: u64 = 1 << 31;
const MAX_PACK_NAMES_BYTES: u64 = 1 << 20;

/// The sorted IDs of one index file. It holds no file descriptor, since there may be thousands.
struct IdTable {
    path: PathBuf,
    /// For each first byte, how many IDs start with that byte or a lower one.
    fanout: Vec<u32>,
    ids_offset: u64,
}

impl IdTable {
    fn read(file: &RepoFile, fanout_offset: u64, ids_offset: u64) -> Result<Self> {
        let bytes = file.read_at(fanout_offset, FANOUT_BYTES)?;
        let fanout = bytes.as_chunks().0.iter().copied().map(u32::from_be_bytes).collect();
        Ok(Self { path: file.path.clone(), fanout, ids_offset })
    }

    fn count(&self) -> u64 {
        self.fanout[255].into()
    }

    /// The open file, and the position of `id` in it.
    ///
    /// This is git's `bsearch_hash` step for step, so that both find the same row in a forged table
    /// that is unsorted or has duplicates.
    fn find(&self, id: ObjectId) -> Result<Option<(RepoFile, u64)>> {
        let (id, first) = (id.as_bytes(), usize::from(id.first_byte()));
        let mut low = first.checked_sub(1).map_or(0, |before| u64::from(self.fanout[before]));
        let mut high = u64::from(self.fanout[first]);
        if low >= high {
            return Ok(None);
        }
        let Some(file) = RepoFile::open(&self.path)? else { return Ok(None) };
        while low < high {
            let middle = low + (high - low) / 2;
            match (*file.read_at(self.ids_offset + middle * id.len() as u64, id.len())?).cmp(id) {
                Ordering::Equal => return Ok(Some((file, middle))),
                Ordering::Greater => high = middle,
                Ordering::Less => low = middle + 1,
            }
        }
        Ok(None)
    }
}

/// A version 2 `.idx` file, which git has written by default since 2008.
pub struct PackIndex(IdTable);

impl PackIndex {
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let Some(file) = RepoFile::open(path)? else { return Ok(None) };
        if file.read_at(0, PACK_INDEX_V2.len())? != PACK_INDEX_V2 {
            return Err(file.malformed());
        }
        let fanout = PACK_INDEX_V2.len() as u64;
        Ok(Some(Self(IdTable::read(&file, fanout, fanout + FANOUT_BYTES as u64)?)))
    }

    pub fn count(&self) -> u64 {
        self.0.count()
    }

    /// Where `id` starts in the pack.
    pub fn offset_of(&self, id: ObjectId) -> Result<Option<u64>> {
        let Some((file, position)) = self.0.find(id)? else { return Ok(None) };
        // The IDs are followed by a CRC-32 for each, the 32-bit offsets, and the 64-bit offsets.
        let offsets = self.0.ids_offset + self.count() * (id.as_bytes().len() as u64 + 4);
        let offset = file.number_at(offsets + position * 4, 4)?;
        widen_offset(&file, offset, Some(offsets + self.count() * 4)).map(Some)
    }
}

fn widen_offset(file: &RepoFile, offset: u64, large_offsets: Option<u64>) -> Result<u64> {
    match large_offsets {
        Some(table) if offset >= LARGE_OFFSET => {
            file.number_at(table + (offset - LARGE_OFFSET) * 8, 8)
        }
        _ => Ok(offset),
    }
}

/// The table of contents of a chunked file: where each chunk starts, by its four-letter name.
struct Chunks(HashMap<Vec<u8>, u64>);

impl Chunks {
    const ROW_BYTES: usize = 12;

    fn read(file: &RepoFile, header_bytes: u64) -> Result<Self> {
        // Both chunked formats have the number of chunks in their seventh byte.
        let count = file.number_at(6, 1)? as usize;
        let rows = file.read_at(header_bytes, count * Self::ROW_BYTES)?;
        let rows =
            rows.chunks(Self::ROW_BYTES).map(|row| (row[..4].to_vec(), big_endian(&row[4..])));
        let chunks: HashMap<_, _> = rows.filter(|(_, offset)| *offset <= file.len).collect();
        if chunks.len() == count { Ok(Self(chunks)) } else { Err(file.malformed()) }
    }

    fn get(&self, name: &str) -> Option<u64> {
        self.0.get(name.as_bytes()).copied()
    }

    fn require(&self, file: &RepoFile, name: &str) -> Result<u64> {
        self.get(name).ok_or_else(|| file.malformed())
    }

    fn ids(&self, file: &RepoFile) -> Result<IdTable> {
        IdTable::read(file, self.require(file, "OIDF")?, self.require(file, "OIDL")?)
    }
}

/// An index over several packs, which git consults before the packs' own indexes.
pub struct MultiPackIndex {
    ids: IdTable,
    /// The `.idx` file of each pack.
    packs: Vec<PathBuf>,
    offsets: u64,
    large_offsets: Option<u64>,
}

impl MultiPackIndex {
    pub fn open(path: &Path, pack_dir: &Path) -> Result<Option<Self>> {
        let Some(file) = RepoFile::open(path)? else { return Ok(None) };
        let chunks = Chunks::read(&file, 12)?;
        let names = file.read_up_to(chunks.require(&file, "PNAM")?, MAX_PACK_NAMES_BYTES)?;
        let names = names.split(|byte| *byte == 0).take(file.number_at(8, 4)? as usize);
        Ok(Some(Self {
            ids: chunks.ids(&file)?,
            packs: names.map(|name| pack_dir.join(OsStr::from_bytes(name))).collect(),
            offsets: chunks.require(&file, "OOFF")?,
            large_offsets: chunks.get("LOFF"),
        }))
    }

    /// The `.idx` file of the pack that is said to hold `id`, and the offset in that pack.
    pub fn locate(&self, id: ObjectId) -> Result<Option<(&Path, u64)>> {
        let Some((file, position)) = self.ids.find(id)? else { return Ok(None) };
        let row = self.offsets + position * 8;
        let pack =
            self.packs.get(file.number_at(row, 4)? as usize).ok_or_else(|| file.malformed())?;
        Ok(Some((pack, widen_offset(&file, file.number_at(row + 4, 4)?, self.large_offsets)?)))
    }
}

/// git's cache of each commit's tree and parents, which it may use in place of the commit itself.
pub struct CommitGraph {
    ids: IdTable,
    rows: u64,
}

impl CommitGraph {
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let Some(file) = RepoFile::open(path)? else { return Ok(None) };
        let chunks = Chunks::read(&file, 8)?;
        Ok(Some(Self { ids: chunks.ids(&file)?, rows: chunks.require(&file, "CDAT")? }))
    }

    /// Whether the graph lists `commit` with a tree other than `tree`.
    pub fn contradicts(&self, commit: ObjectId, tree: ObjectId) -> Result<bool> {
        let Some((file, position)) = self.ids.find(commit)? else { return Ok(false) };
        // A row is the tree's ID, then 16 bytes of parents and dates.
        let id_bytes = tree.as_bytes().len();
        Ok(file.read_at(self.rows + position * (id_bytes as u64 + 16), id_bytes)?
            != tree.as_bytes())
    }
}
