//! A TLS server on loopback, with a root of its own. It also answers CONNECT, as an upstream proxy
//! would, and then plays the far end itself: so it can stand for any name, and connects nowhere.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::harness::World;

/// How the name of the root that signs a site's certificate starts.
pub const ISSUER: &str = "Root of the test";

pub struct Site {
    pub port: u16,
    /// The root, as a PEM file.
    pub root: PathBuf,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// Counted from 0.
    pub connection: usize,
    pub head: String,
    pub body: Vec<u8>,
}

impl Request {
    /// The method and the target, such as `GET /a`.
    pub fn line(&self) -> &str {
        self.head.split(" HTTP/").next().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut fields = self.head.lines().filter_map(|line| line.split_once(": "));
        fields.find_map(|(key, value)| key.eq_ignore_ascii_case(name).then_some(value))
    }
}

/// Writes a whole response. `start` is the status, and any headers after it.
pub fn respond(out: &mut dyn Write, start: &str, body: &[u8]) -> io::Result<()> {
    let head = format!("HTTP/1.1 {start}\r\nContent-Length: {}\r\n\r\n", body.len());
    out.write_all(&[head.as_bytes(), body].concat())
}

impl Site {
    /// Answers every request with its own head.
    pub fn echoing(world: &World, names: &[&str]) -> Self {
        Self::start(world, names, |request, out| respond(out, "200 OK", request.head.as_bytes()))
    }

    pub fn start(
        world: &World,
        names: &[&str],
        answer: impl Fn(&Request, &mut dyn Write) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let (root, config) = identity(names, port);
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let shared = Arc::new((config, answer, Arc::clone(&requests)));
        thread::spawn(move || {
            for (connection, stream) in listener.incoming().flatten().enumerate() {
                let shared = Arc::clone(&shared);
                thread::spawn(move || -> io::Result<()> {
                    let (config, answer, requests) = &*shared;
                    let mut stream = BufReader::new(accept(stream, config)?);
                    loop {
                        let request = read_request(&mut stream, connection)?;
                        requests.lock().unwrap().push(request.clone());
                        answer(&request, stream.get_mut())?;
                        stream.get_mut().flush()?;
                    }
                });
            }
        });
        Self { port, root: world.write(format!("root-{port}.pem"), &root), requests }
    }

    /// Adds its root certificate to the user's trusted roots.
    pub fn trusted(self, world: &World) -> Self {
        world.set_env("SSL_CERT_FILE", &self.root);
        self
    }

    /// Makes it the upstream proxy, so that every host name leads to it. The test must be offline, so that none resolves.
    pub fn behind_every_name(self, world: &World) -> Self {
        world.set_env("HTTPS_PROXY", format!("http://127.0.0.1:{}", self.port));
        self.trusted(world)
    }

    /// What it has been sent since this was last asked.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn identity(names: &[&str], port: u16) -> (String, Arc<ServerConfig>) {
    let mut root = CertificateParams::default();
    // Of two roots with one name, OpenSSL tries only the first.
    root.distinguished_name.push(DnType::CommonName, format!("{ISSUER} {port}"));
    root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let root = CertifiedIssuer::self_signed(root, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let own = CertificateParams::new(Vec::from_iter(names.iter().map(|name| name.to_string())));
    let chain = vec![own.unwrap().signed_by(&key, &root).unwrap().into()];
    #[expect(deprecated, reason = "the one provider that is built in will do")]
    let config = ServerConfig::builder().with_no_client_auth();
    let config =
        config.with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    (root.pem(), Arc::new(config.unwrap()))
}

fn accept(
    mut stream: TcpStream,
    config: &Arc<ServerConfig>,
) -> io::Result<impl Read + Write + use<>> {
    stream.set_nodelay(true)?;
    let mut first = [0];
    stream.peek(&mut first)?;
    if first == *b"C" {
        read_head(&mut BufReader::new(&stream))?;
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    }
    Ok(StreamOwned::new(ServerConnection::new(Arc::clone(config)).unwrap(), stream))
}

fn read_head(stream: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

fn read_request(stream: &mut impl BufRead, connection: usize) -> io::Result<Request> {
    let mut request = Request { connection, head: read_head(stream)?, body: Vec::new() };
    request.body = vec![0; request.header("content-length").map_or(0, |n| n.parse().unwrap())];
    stream.read_exact(&mut request.body)?;
    Ok(request)
}
