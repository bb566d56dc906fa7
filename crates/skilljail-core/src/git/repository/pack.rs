//! Unpacks objects: loose files, and the entries of a pack file with their chains of deltas.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gix_hash::ObjectId;
use gix_object::Kind;
use gix_pack::data::decode::entry::ResolvedBase;
use gix_pack::data::entry::Header;
use gix_pack::data::{self, Entry};
use gix_zlib::Inflate;

use super::file::{ReadError, RepoFile, Result, read_whole};
use super::index::PackIndex;

const MAX_OBJECT_BYTES: u64 = 16 << 20;
/// git's own maximum for `pack.depth`. It also ends a forged cycle of deltas.
const MAX_DELTA_DEPTH: usize = 4095;
const MAX_CACHE_BYTES: usize = 64 << 20;
/// Enough for a loose object's header, and for a pack entry's with a SHA-256 base.
const MAX_HEADER_BYTES: usize = 64;

/// An object whose hash has not been checked yet.
pub struct Object {
    pub kind: Kind,
    pub data: Vec<u8>,
}

/// A generous bound on the zlib stream for `size` bytes of data.
fn max_compressed(size: u64) -> u64 {
    size + size / 4 + 1024
}

pub fn read_loose(path: &Path) -> Result<Option<Object>> {
    let Some(stream) = read_whole(path, max_compressed(MAX_OBJECT_BYTES))? else {
        return Ok(None);
    };
    let malformed = || ReadError::Malformed(path.into());
    let inflate = |count: usize| {
        let mut bytes = vec![0; count];
        let (.., written) =
            Inflate::default().once(&stream, &mut bytes).map_err(|_| malformed())?;
        bytes.truncate(written);
        Ok(bytes)
    };
    let (kind, size, header_bytes) =
        gix_object::decode::loose_header(&inflate(MAX_HEADER_BYTES)?).map_err(|_| malformed())?;
    if size > MAX_OBJECT_BYTES {
        return Err(ReadError::TooLarge(path.display().to_string()));
    }
    let mut data = inflate(header_bytes + size as usize)?;
    data.drain(..header_bytes.min(data.len()));
    Ok(Some(Object { kind, data }))
}

/// Unpacked entries by pack and offset. Neighbouring commits share most of their delta chains.
#[derive(Default)]
pub struct DeltaCache {
    objects: HashMap<(Rc<Path>, u64), Rc<Object>>,
    bytes: usize,
}

impl DeltaCache {
    fn insert(&mut self, key: (Rc<Path>, u64), object: &Rc<Object>) {
        if self.bytes > MAX_CACHE_BYTES {
            *self = Self::default();
        }
        self.bytes += object.data.len() + size_of::<Object>();
        self.objects.insert(key, Rc::clone(object));
    }
}

pub struct Pack {
    path: Rc<Path>,
    pub index: PackIndex,
    hash: gix_hash::Kind,
}

impl Pack {
    /// `None` if the index or its pack is missing, as it is for a moment during a repack.
    pub fn open(index_path: &Path, hash: gix_hash::Kind) -> Result<Option<Self>> {
        let path = index_path.with_extension("pack");
        let index = if path.exists() { PackIndex::open(index_path)? } else { None };
        Ok(index.map(|index| Self { path: path.into(), index, hash }))
    }

    /// The object whose entry starts at `offset`. `None` if the pack has been removed.
    pub fn read(&self, mut offset: u64, cache: &mut DeltaCache) -> Result<Option<Rc<Object>>> {
        let Some(file) = RepoFile::open(&self.path)? else { return Ok(None) };
        // Follow the deltas back to a whole object, or to one that is cached.
        let mut chain = Vec::new();
        let mut object = loop {
            if let Some(cached) = cache.objects.get(&(Rc::clone(&self.path), offset)) {
                break Some(Rc::clone(cached));
            }
            let header = file.read_up_to(offset, MAX_HEADER_BYTES as u64)?;
            let entry =
                Entry::from_bytes(&header, offset, self.hash).map_err(|_| file.malformed())?;
            chain.push((offset, entry.clone()));
            let base = match entry.header {
                Header::OfsDelta { base_distance } => offset.checked_sub(base_distance),
                Header::RefDelta { base_id } => self.index.offset_of(base_id)?,
                _ => break None,
            };
            offset =
                base.filter(|_| chain.len() <= MAX_DELTA_DEPTH).ok_or_else(|| file.malformed())?;
        };
        for (offset, entry) in chain.into_iter().rev() {
            let decoded = Rc::new(self.decode(&file, entry, object.as_deref())?);
            cache.insert((Rc::clone(&self.path), offset), &decoded);
            object = Some(decoded);
        }
        Ok(object)
    }

    /// Inflates one entry and, if it is a delta, applies it to `base`.
    ///
    /// gix-pack decodes from a byte slice, so it is given a pack in memory that holds this entry alone.
    fn decode(&self, file: &RepoFile, mut entry: Entry, base: Option<&Object>) -> Result<Object> {
        if entry.decompressed_size > MAX_OBJECT_BYTES {
            return Err(ReadError::TooLarge(format!("an object in {}", file.path.display())));
        }
        let header = data::header::encode(data::Version::V2, 1);
        let stream = file.read_up_to(entry.data_offset, max_compressed(entry.decompressed_size))?;
        let checksum = ObjectId::null(self.hash);
        let bytes = [&header[..], &stream, checksum.as_bytes()].concat();
        entry.data_offset = header.len() as u64;
        if base.is_some() {
            // For this kind of delta, gix-pack asks `supply_base` in place of seeking in the pack.
            entry.header = Header::RefDelta { base_id: checksum };
        }
        let supply_base = |_: &gix_hash::oid, buffer: &mut Vec<u8>| {
            Ok(base.map(|base| {
                buffer.clone_from(&base.data);
                ResolvedBase::OutOfPack { kind: base.kind, end: buffer.len() }
            }))
        };
        let mut data = Vec::new();
        let decoded = data::File::from_data(bytes, PathBuf::new(), self.hash).and_then(|pack| {
            // One buffer holds the base, the delta and the result.
            let pack = pack.with_alloc_limit_bytes(Some(3 * MAX_OBJECT_BYTES as usize));
            let no_cache = &mut gix_pack::cache::Never;
            pack.decode_entry(entry, &mut data, &mut Inflate::default(), &supply_base, no_cache)
        });
        data.shrink_to_fit();
        Ok(Object { kind: decoded.map_err(|_| file.malformed())?.kind, data })
    }
}
