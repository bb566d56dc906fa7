//! A DNS query and its answer, in their wire format (RFC 1035, section 4).

use std::net::Ipv4Addr;

const HEADER_BYTES: usize = 12;
const MAX_NAME_BYTES: usize = 255;
pub const A: u16 = 1;
pub const AAAA: u16 = 28;

pub struct Question<'a> {
    /// The header and the question, as they came.
    bytes: &'a [u8],
    pub name: String,
    pub kind: u16,
}

impl<'a> Question<'a> {
    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        // Only a standard query with one question. Answering an answer could start an endless loop.
        let [_, _, 0..=7, _, 0, 1, ..] = packet else { return None };
        let (mut at, mut labels) = (HEADER_BYTES, Vec::new());
        // A query has no reason to compress its one name, so a length over 63 is an error.
        while let length @ 1.. = usize::from(*packet.get(at).filter(|length| **length < 64)?) {
            let label = std::str::from_utf8(packet.get(at + 1..=at + length)?).ok();
            // With a dot inside a label, the name would be judged as another.
            labels.push(label.filter(|label| !label.contains('.'))?);
            at += length + 1;
        }
        let bytes = packet.get(..at + 5).filter(|_| at - HEADER_BYTES < MAX_NAME_BYTES)?;
        Some(Self {
            bytes,
            name: labels.join("."),
            kind: u16::from_be_bytes([bytes[at + 1], bytes[at + 2]]),
        })
    }

    /// With no address, the answer is `NXDOMAIN`.
    pub fn answer(&self, address: Option<Ipv4Addr>) -> Vec<u8> {
        let record = address.filter(|_| self.kind == A);
        let status = if address.is_some() { 0x80 } else { 0x83 };
        let mut packet = self.bytes.to_vec();
        packet[2..HEADER_BYTES].copy_from_slice(&[
            0x85,
            status,
            0,
            1,
            0,
            record.is_some().into(),
            0,
            0,
            0,
            0,
        ]);
        if let Some(address) = record {
            // The question's own name, type A, class IN, one minute to live, four bytes.
            packet.extend([0xc0, HEADER_BYTES as u8, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4]);
            packet.extend(address.octets());
        }
        packet
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] = b"\x12\x34\x01\0\0\x01\0\0\0\0\0\0\x01a\x04test\0\0\x01\0\x01";

    #[test]
    fn a_query_that_is_cut_short_or_compressed_gets_no_answer() {
        assert_eq!(Question::parse(QUERY).unwrap().name, "a.test");
        assert!((0..QUERY.len()).all(|length| Question::parse(&QUERY[..length]).is_none()));
        assert!(Question::parse(b"\0\0\0\0\0\x01\0\0\0\0\0\0\xc0\x0c\0\x01\0\x01").is_none());
    }

    #[test]
    fn only_a_standard_query_with_one_question_is_answered() {
        assert!(Question::parse(&Question::parse(QUERY).unwrap().answer(None)).is_none());
        for (at, byte) in [(2, 0x28), (4, 1), (5, 0), (5, 2)] {
            let mut packet = QUERY.to_vec();
            packet[at] = byte;
            assert!(Question::parse(&packet).is_none(), "{packet:?}");
        }
    }

    #[test]
    fn a_name_has_at_most_255_bytes_and_no_dot_in_a_label() {
        let is_read = |name: &[u8]| {
            Question::parse(&[&QUERY[..HEADER_BYTES], name, b"\0\0\x01\0\x01"].concat()).is_some()
        };
        assert!(is_read(&b"\x01a".repeat(127)));
        assert!(!is_read(&[b"\x01a".repeat(126), b"\x02aa".into()].concat()));
        assert!(!is_read(b"\x06a.test"));
    }
}
