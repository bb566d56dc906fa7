//! A declared name gets a fake address, which the broker's `connect` turns back into the name. Any
//! other name gets `NXDOMAIN`. No query is ever forwarded, since a query itself can carry data out.

use std::io::{Read, Write};
use std::net::{IpAddr, Ipv4Addr, TcpStream, UdpSocket};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use skilljail_broker::SupervisorLink;
use skilljail_broker::protocol::{Attempt, Message, Refused};
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_core::net::{Host, NetPolicy};
use skilljail_core::policy::Refusal;

use super::wire::{A, AAAA, Question};
use crate::plan::FAKE_IP_BASE;

const MAX_QUERY_BYTES: usize = 512;
const MAX_CONNECTIONS: usize = 128;
const READ_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_NAMES: usize = 60_000;
const FIRST_FAKE_IP: u32 = FAKE_IP_BASE.to_bits() + 1;

pub struct DnsServer {
    net: NetPolicy,
    supervisor: Arc<SupervisorLink>,
    /// Each declared name that has been queried. Its index gives its fake address.
    names: Mutex<Vec<Host>>,
    connections: Mutex<Vec<thread::JoinHandle<()>>>,
}

impl DnsServer {
    pub fn new(net: NetPolicy, supervisor: Arc<SupervisorLink>) -> Self {
        Self { net, supervisor, names: Mutex::default(), connections: Mutex::default() }
    }

    /// The name behind a fake address, or else the address itself.
    pub fn host_at(&self, address: IpAddr) -> Host {
        let index = match address {
            IpAddr::V4(address) => address.to_bits().checked_sub(FIRST_FAKE_IP),
            IpAddr::V6(_) => None,
        };
        let name = index.and_then(|index| lock(&self.names).get(index as usize).cloned());
        name.unwrap_or_else(|| address.into())
    }

    pub fn answer_datagram(&self, socket: &UdpSocket) {
        let mut packet = [0; MAX_QUERY_BYTES];
        let Ok((count, client)) = socket.recv_from(&mut packet) else { return };
        self.answer(&packet[..count]).map(|answer| socket.send_to(&answer, client));
    }

    /// Answers the queries on a TCP connection, on a thread of its own.
    pub fn serve_stream(self: &Arc<Self>, mut stream: TcpStream) {
        let mut connections = lock(&self.connections);
        connections.retain(|connection| !connection.is_finished());
        if connections.len() < MAX_CONNECTIONS {
            let server = Arc::clone(self);
            let serve = move || while server.answer_next(&mut stream).is_some() {};
            connections.extend(thread::Builder::new().spawn(serve));
        }
    }

    /// Over TCP, each message follows its length in two bytes.
    fn answer_next(&self, stream: &mut TcpStream) -> Option<()> {
        let (mut length, mut packet) = ([0; 2], [0; MAX_QUERY_BYTES]);
        stream.set_read_timeout(Some(READ_TIMEOUT)).ok()?;
        stream.set_nodelay(true).ok()?;
        stream.read_exact(&mut length).ok()?;
        let query = packet.get_mut(..u16::from_be_bytes(length).into())?;
        stream.read_exact(query).ok()?;
        let answer = self.answer(query)?;
        stream.write_all(&[&(answer.len() as u16).to_be_bytes(), &answer[..]].concat()).ok()
    }

    fn answer(&self, query: &[u8]) -> Option<Vec<u8>> {
        let question = Question::parse(query)?;
        let address = match question.name.parse::<Host>() {
            Ok(host) if self.net.allows_some_port(&host) => self.fake_address(host),
            Ok(host) if matches!(question.kind, A | AAAA) => {
                self.report_refusal(Attempt::LookUp(host.to_string()));
                None
            }
            _ => None,
        };
        Some(question.answer(address))
    }

    fn fake_address(&self, host: Host) -> Option<Ipv4Addr> {
        let mut names = lock(&self.names);
        let index = names.iter().position(|known| *known == host).unwrap_or(names.len());
        if index == names.len() {
            (index < MAX_NAMES).then(|| names.push(host))?;
        }
        Some((FIRST_FAKE_IP + index as u32).into())
    }

    fn report_refusal(&self, attempt: Attempt) {
        if self.supervisor.is_first_refusal(&attempt) {
            let refused = Refused { attempt, why: (&Refusal::NotGranted).into(), named: true };
            self.supervisor.send(&Message::Refused(refused), &[]);
        }
    }
}
