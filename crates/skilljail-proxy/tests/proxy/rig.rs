//! A running proxy on a fake network, where the test plays both the client and the far side.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::{future, thread};

use skilljail_core::net::{HostName, NetPolicy, Secret};
use skilljail_proxy::{
    Credential, Egress, Entrance, Inspection, Limits, Network, Pending, Record, Roots, Token,
    Upstream, serve_with,
};
use tokio::net::TcpStream;

use crate::wire::{PATIENCE, Wire};

// These are only labels: `FakeNetwork::dial` connects to the rig's own listener instead.
pub const PUBLIC: &str = "11.0.0.1";
pub const OWN: &str = "11.0.0.2";
pub const REFUSING: &str = "11.0.0.3";
pub const SILENT: &str = "11.0.0.4";

pub const SECRET: &str = "canary-5d1e8a07c3";

pub const OK: &str = "HTTP/1.1 200 OK\nContent-Length: 2\n\nhi";

#[derive(Default)]
pub struct Setup<'a> {
    pub allow: &'a [&'a str],
    /// What every name resolves to. With none, resolution fails.
    pub dns: &'a [&'a str],
    pub env: &'a [(&'a str, &'a str)],
    pub forward: Option<(&'a str, u16)>,
    pub limits: Limits,
    /// The host for which [`SECRET`] is.
    pub secret: Option<&'a str>,
    pub token: Option<Token>,
}

pub struct Rig {
    entrance: SocketAddr,
    far_side: Receiver<Wire>,
    activity: Receiver<String>,
    pub records: Receiver<Record>,
    pub placeholder: String,
}

struct FakeNetwork {
    dns: Vec<IpAddr>,
    far_side: SocketAddr,
    activity: Sender<String>,
}

impl Network for FakeNetwork {
    fn resolve(&self, name: &HostName) -> Pending<Vec<IpAddr>> {
        let _ = self.activity.send(format!("resolve {name}"));
        Box::pin(future::ready(Ok(self.dns.clone())))
    }

    fn dial(&self, address: SocketAddr) -> Pending<TcpStream> {
        let _ = self.activity.send(format!("dial {address}"));
        // Port 6 stands for a local server that listens on IPv6 alone.
        let ipv6_only = address.port() == 6 && address.is_ipv4();
        match &*address.ip().to_string() {
            SILENT => Box::pin(future::pending()),
            ip if ip == REFUSING || ipv6_only => {
                Box::pin(future::ready(Err(io::ErrorKind::ConnectionRefused.into())))
            }
            _ => Box::pin(TcpStream::connect(self.far_side)),
        }
    }

    fn own_addresses(&self) -> io::Result<Vec<IpAddr>> {
        Ok(vec![OWN.parse().unwrap()])
    }
}

pub fn listener() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

pub fn environment<'a>(env: &'a [(&str, &str)]) -> impl Fn(&str) -> Option<String> + 'a {
    |wanted| env.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.to_string())
}

/// Allows `a.example` on the web ports, at a public address.
pub fn one_site() -> Setup<'static> {
    Setup { allow: &["a.example"], dns: &[PUBLIC], ..Setup::default() }
}

impl Setup<'_> {
    pub fn start(self) -> Rig {
        let (far_listener, far_address) = listener();
        let (accepted, far_side) = mpsc::channel();
        thread::spawn(move || {
            let mut wires = far_listener.incoming().flatten().map(Wire::new);
            wires.try_for_each(|wire| accepted.send(wire))
        });

        let (acted, activity) = mpsc::channel();
        let network = FakeNetwork {
            dns: self.dns.iter().map(|ip| ip.parse().unwrap()).collect(),
            far_side: far_address,
            activity: acted,
        };
        let (recorded, records) = mpsc::channel();
        let credential = self.secret.map(|host| {
            let secret =
                Secret { name: "KEY".into(), hosts: vec![host.parse().unwrap()], aliases: vec![] };
            Credential::new(secret, || Ok(SECRET.into())).unwrap()
        });
        let placeholder = credential.iter().map(Credential::placeholder).collect();
        let inspection = credential.map(|it| Inspection::new(Roots::read(&[]), vec![it]).unwrap());
        let egress = Egress {
            token: self.token,
            inspection: inspection.map(Arc::new),
            policy: NetPolicy::new(self.allow.iter().map(|r| r.parse().unwrap()).collect()),
            upstream: Upstream::from_env(environment(self.env)).unwrap(),
            record: Box::new(move |record| drop(recorded.send(record))),
        };
        let (listener, entrance) = listener();
        let entrances = vec![match self.forward {
            Some((host, port)) => Entrance::Forward { listener, host: host.parse().unwrap(), port },
            None => Entrance::Proxy(listener),
        }];
        thread::spawn(move || serve_with(entrances, egress, network, self.limits));
        Rig { entrance, far_side, activity, records, placeholder }
    }
}

impl Rig {
    pub fn client(&self) -> Wire {
        Wire::to(self.entrance)
    }

    /// A new connection on which a request with no headers has been sent.
    pub fn request(&self, method_and_target: &str) -> Wire {
        let mut client = self.client();
        client.send(&format!("{method_and_target} HTTP/1.1\n\n"));
        client
    }

    /// The other end of the proxy's next dial.
    pub fn far_side(&self) -> Wire {
        self.far_side.recv_timeout(PATIENCE).unwrap()
    }

    /// Every lookup and dial since the last call.
    pub fn activity(&self) -> Vec<String> {
        self.activity.try_iter().collect()
    }

    /// The only record since the last call. It does not wait: a record precedes its response.
    pub fn record(&self) -> Record {
        let mut records: Vec<_> = self.records.try_iter().collect();
        assert_eq!(records.len(), 1, "{records:?}");
        records.remove(0)
    }
}
