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
use super::question::{A, AAAA, Question};
use crate::message::Attempt;
use crate::plan::STAND_INS;

const MAX_QUERY_BYTES: usize = 512;
const MAX_ASKERS: usize = 128;
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_NAMES: usize = 60_000;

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
