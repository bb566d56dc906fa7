//! The jail's only name server, for programs that ignore the proxy variables.
//!
//! A declared name gets a stand-in address, which `connect` turns back into the name. Any other
//! name does not exist. No query is ever passed on, since a query itself can carry data out.

use std::io::{Read, Write};
use std::net::{IpAddr, Ipv4Addr, TcpStream, UdpSocket};
use std::thread;
use std::time::Duration;

use skilljail_core::net::Host;
use skilljail_core::policy::Refusal;

use super::Broker;
use crate::message::Attempt;
use crate::plan::STAND_INS;

const HEADER_BYTES: usize = 12;
const MAX_QUERY_BYTES: usize = 512;
const MAX_ASKERS: usize = 128;
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_NAMES: usize = 60_000;
const A: u16 = 1;
const AAAA: u16 = 28;

#[derive(Default)]
pub struct Names {
    /// Each name that has been asked for. Its place in the list is its address.
    known: Vec<Host>,
    askers: Vec<thread::JoinHandle<()>>,
}

impl Names {
    fn address_of(&mut self, host: Host) -> Option<Ipv4Addr> {
        let index = self.known.iter().position(|known| *known == host).or_else(|| {
            self.known.extend((self.known.len() < MAX_NAMES).then_some(host.clone()));
            self.known.iter().rposition(|known| *known == host)
        })?;
        Some((STAND_INS.to_bits() + 1 + index as u32).into())
    }

    /// The host that the jail means by `address`.
    pub fn host_at(&self, address: IpAddr) -> Host {
        let index = match address {
            IpAddr::V4(address) => address.to_bits().checked_sub(STAND_INS.to_bits() + 1),
            IpAddr::V6(_) => None,
        };
        index
            .and_then(|index| self.known.get(index as usize))
            .cloned()
            .unwrap_or_else(|| address.into())
    }
}

struct Question<'a> {
    /// The header and the question, as they came.
    bytes: &'a [u8],
    name: String,
    kind: u16,
}

impl<'a> Question<'a> {
    fn parse(packet: &'a [u8]) -> Option<Self> {
        let (mut at, mut labels) = (HEADER_BYTES, Vec::new());
        // A query has no reason to compress its one name, so a length over 63 is an error.
        while let length @ 1.. = usize::from(*packet.get(at).filter(|length| **length < 64)?) {
            labels.push(std::str::from_utf8(packet.get(at + 1..=at + length)?).ok()?);
            at += length + 1;
        }
        let bytes = packet.get(..at + 5)?;
        Some(Self {
            bytes,
            name: labels.join("."),
            kind: u16::from_be_bytes([bytes[at + 1], bytes[at + 2]]),
        })
    }

    /// With no address, the name does not exist.
    fn answer(&self, address: Option<Ipv4Addr>) -> Vec<u8> {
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

impl Broker {
    pub fn answer_datagram(&mut self, socket: &UdpSocket) {
        let mut packet = [0; MAX_QUERY_BYTES];
        let Ok((count, asker)) = socket.recv_from(&mut packet) else { return };
        self.look_up(&packet[..count]).map(|answer| socket.send_to(&answer, asker));
    }

    /// Over TCP, each message follows its length.
    pub(super) fn answer_lookups_on(&mut self, mut stream: TcpStream) {
        let broker = self.itself.clone();
        let mut answer_one = move || {
            let (mut length, mut packet) = ([0; 2], [0; MAX_QUERY_BYTES]);
            stream.set_read_timeout(Some(PATIENCE)).ok()?;
            stream.set_nodelay(true).ok()?;
            stream.read_exact(&mut length).ok()?;
            let query = packet.get_mut(..u16::from_be_bytes(length).into())?;
            stream.read_exact(query).ok()?;
            let answer = broker.upgrade()?.lock().ok()?.look_up(query)?;
            stream.write_all(&[&(answer.len() as u16).to_be_bytes(), &answer[..]].concat()).ok()
        };
        let askers = &mut self.names.askers;
        askers.retain(|asker| !asker.is_finished());
        if askers.len() < MAX_ASKERS {
            askers.extend(thread::Builder::new().spawn(move || while answer_one().is_some() {}));
        }
    }

    fn look_up(&mut self, query: &[u8]) -> Option<Vec<u8>> {
        let question = Question::parse(query)?;
        let address = match question.name.parse::<Host>() {
            Ok(host) if self.plan.net.allows_some_port(&host) => self.names.address_of(host),
            Ok(host) if matches!(question.kind, A | AAAA) => {
                self.refuse(None, Attempt::LookUp(host.to_string()), &Refusal::NotGranted);
                None
            }
            _ => None,
        };
        Some(question.answer(address))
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
}
