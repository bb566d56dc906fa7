//! A running proxy on a fake network, where the test plays both the client and the server.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::{future, thread};

use rustls::{ClientConfig, ClientConnection, RootCertStore};
use skilljail_core::net::{HostName, NetPolicy, Secret};
use skilljail_proxy::{
    AuditSink, Credential, Inbound, Inspection, Limits, Network, Pending, ProxyConfig,
    RequestRecord, Roots, Token, Upstream, run,
};
use tokio::net::TcpStream;

use crate::peer::{Peer, TIMEOUT, status};

// These are only labels: `FakeNetwork::dial` connects to the test's own loopback listener instead.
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
    /// The host that [`SECRET`] is approved for.
    pub secret: Option<&'a str>,
    pub token: Option<Token>,
}

pub struct TestProxy {
    address: SocketAddr,
    server: Receiver<Peer>,
    activity: Receiver<String>,
    audit_log: Arc<Mutex<AuditLog>>,
    /// Every record that the proxy tried to write.
    pub records: Receiver<RequestRecord>,
    pub placeholder: String,
    /// Empty unless there is a secret.
    pub authority_pem: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum AuditLog {
    Writable,
    Unwritable,
    /// A fault that `check_writable` does not detect.
    FailsOnlyOnWrite,
}

pub const LOG_ERROR: &str = "no space left for audit.jsonl";

struct FakeAudit {
    log: Arc<Mutex<AuditLog>>,
    records: Sender<RequestRecord>,
}

impl AuditSink for FakeAudit {
    fn check_writable(&self) -> io::Result<()> {
        match *self.log.lock().unwrap() {
            AuditLog::Unwritable => Err(io::Error::other(LOG_ERROR)),
            _ => Ok(()),
        }
    }

    fn record(&self, record: RequestRecord) -> io::Result<()> {
        // The state is read first, since a test may change it as soon as it has the record.
        let is_writable = *self.log.lock().unwrap() == AuditLog::Writable;
        let _ = self.records.send(record);
        if is_writable { Ok(()) } else { Err(io::Error::other(LOG_ERROR)) }
    }
}

/// A log that can always be written, and the records that it receives.
pub fn audit_sink() -> (impl AuditSink, Receiver<RequestRecord>) {
    let (sender, records) = mpsc::channel();
    (FakeAudit { log: Arc::new(Mutex::new(AuditLog::Writable)), records: sender }, records)
}

struct FakeNetwork {
    dns: Vec<IpAddr>,
    server: SocketAddr,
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
            _ => Box::pin(TcpStream::connect(self.server)),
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
pub fn one_host() -> Setup<'static> {
    Setup { allow: &["a.example"], dns: &[PUBLIC], ..Setup::default() }
}

impl Setup<'_> {
    pub fn start(self) -> TestProxy {
        let (server_listener, server_address) = listener();
        let (accepted, server) = mpsc::channel();
        thread::spawn(move || {
            let mut peers = server_listener.incoming().flatten().map(Peer::new);
            peers.try_for_each(|peer| accepted.send(peer))
        });

        let (acted, activity) = mpsc::channel();
        let network = FakeNetwork {
            dns: self.dns.iter().map(|ip| ip.parse().unwrap()).collect(),
            server: server_address,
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
        let authority_pem = inspection.iter().map(Inspection::added_roots).collect();
        let audit_log = Arc::new(Mutex::new(AuditLog::Writable));
        let config = ProxyConfig {
            token: self.token,
            inspection: inspection.map(Arc::new),
            policy: NetPolicy::new(self.allow.iter().map(|r| r.parse().unwrap()).collect()),
            upstream: Upstream::from_env(environment(self.env)).unwrap(),
            audit: Box::new(FakeAudit { log: Arc::clone(&audit_log), records: recorded }),
            network: Box::new(network),
            limits: self.limits,
        };
        let (listener, address) = listener();
        let inbounds = vec![match self.forward {
            Some((host, port)) => Inbound::Forward { listener, host: host.parse().unwrap(), port },
            None => Inbound::Proxy(listener),
        }];
        thread::spawn(move || run(inbounds, config));
        TestProxy { address, server, activity, audit_log, records, placeholder, authority_pem }
    }
}

impl TestProxy {
    pub fn set_audit_log(&self, state: AuditLog) {
        *self.audit_log.lock().unwrap() = state;
    }

    pub fn client(&self) -> Peer {
        Peer::to(self.address)
    }

    /// A new connection on which a request with no headers has been sent.
    pub fn request(&self, method_and_target: &str) -> Peer {
        let mut client = self.client();
        client.send(&format!("{method_and_target} HTTP/1.1\n\n"));
        client
    }

    /// The server's end of the proxy's next dial.
    pub fn server(&self) -> Peer {
        self.server.recv_timeout(TIMEOUT).unwrap()
    }

    /// Every lookup and dial since the last call.
    pub fn activity(&self) -> Vec<String> {
        self.activity.try_iter().collect()
    }

    /// The only record since the last call. It does not wait: a record precedes its response.
    pub fn record(&self) -> RequestRecord {
        let mut records: Vec<_> = self.records.try_iter().collect();
        assert_eq!(records.len(), 1, "{records:?}");
        records.remove(0)
    }
}

/// One tunnel opened by CONNECT and one through a forwarded port, each as its proxy, its client and
/// its server. The tunnel's audit record has been taken.
pub fn both_tunnels(
    setup: impl Fn() -> Setup<'static>,
    host: &'static str,
    port: u16,
) -> [(TestProxy, Peer, Peer); 2] {
    [None, Some((host, port))].map(|forward| {
        let proxy = Setup { forward, ..setup() }.start();
        let mut client = proxy.client();
        if forward.is_none() {
            assert_eq!(
                status(&client.send(&format!("CONNECT {host}:{port} HTTP/1.1\n\n")).message()),
                200
            );
        }
        assert!(proxy.records.recv_timeout(TIMEOUT).unwrap().allowed);
        let server = proxy.server();
        (proxy, client, server)
    })
}

/// A real ClientHello, cut into records of 64 bytes.
pub fn client_hello(name: &'static str) -> Vec<u8> {
    #[expect(deprecated, reason = "any provider will do for a hello")]
    let mut config = ClientConfig::builder()
        .with_root_certificates(RootCertStore::empty())
        .with_no_client_auth();
    config.max_fragment_size = Some(64);
    let mut client = ClientConnection::new(Arc::new(config), name.try_into().unwrap()).unwrap();
    let mut bytes = Vec::new();
    while client.wants_write() {
        client.write_tls(&mut bytes).unwrap();
    }
    bytes
}
