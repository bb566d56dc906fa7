//! SSH's wire format (RFC 4251), read field by field.

use ssh_encoding::{Decode, Decoder, Encode};

pub struct Fields<'a>(Decoder<&'a [u8]>);

impl<'a> Fields<'a> {
    pub fn of(bytes: &'a [u8]) -> Option<Self> {
        Decoder::from_bytes(bytes).ok().map(Self)
    }

    pub fn read<T: Decode>(&mut self) -> Option<T> {
        T::decode(&mut self.0).ok()
    }

    /// A `string`, which may hold any bytes.
    pub fn bytes(&mut self) -> Option<Vec<u8>> {
        self.read()
    }

    pub fn text(&mut self) -> Option<String> {
        self.read()
    }

    pub fn remaining(&self) -> usize {
        self.0.remaining_len()
    }

    /// `None` if any byte is left over.
    pub fn end(self) -> Option<()> {
        self.0.is_finished().then_some(())
    }
}

/// `bytes` as a `string`: their length, and then themselves.
pub fn string(bytes: &[u8]) -> Option<Vec<u8>> {
    bytes.encode_vec().ok()
}
