//! Measures TLS through the proxy side by side with direct TLS, all on loopback.
//!
//!     cargo run --release -p skilljail-proxy --example bench-tunnel [MIB [CONNECTIONS]]
//!
//! Both ends do nothing but encrypt and decrypt, so this is the worst case for a terminated tunnel.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Instant;
use std::{env, fs, process, thread};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::client::Resumption;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned,
};
use skilljail_core::net::{NetPolicy, Secret};
use skilljail_proxy::{
    AuditSink, Credential, Inbound, Inspection, ProxyConfig, RequestRecord, Roots,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: usize = 7;
const BLOCK_BYTES: usize = 64 * 1024;

struct DiscardRecords;

impl AuditSink for DiscardRecords {
    fn check_writable(&self) -> io::Result<()> {
        Ok(())
    }

    fn record(&self, _: RequestRecord) -> io::Result<()> {
        Ok(())
    }
}

/// One way to reach the server: directly, or through a proxy with some configuration.
struct Route {
    name: &'static str,
    proxy: Option<SocketAddr>,
    trust: Arc<ClientConfig>,
    token: String,
}

/// rustls reads 4 KiB at a time, which would make the direct connection slower than curl's is.
struct Buffered(BufReader<TcpStream>);

impl Read for Buffered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Buffered {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(data)
    }

    fn write_vectored(&mut self, data: &[io::IoSlice]) -> io::Result<usize> {
        self.0.get_mut().write_vectored(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn buffered(stream: TcpStream) -> io::Result<Buffered> {
    stream.set_nodelay(true)?;
    Ok(Buffered(BufReader::with_capacity(BLOCK_BYTES, stream)))
}

fn main() -> Result<()> {
    let mib: usize = env::args().nth(1).map_or(Ok(512), |text| text.parse())?;
    let connections: u32 = env::args().nth(2).map_or(Ok(40), |text| text.parse())?;
    let (server, root) = start_server()?;
    let routes = routes(server, &root)?;

    // Seconds by route and by task. The routes take turns, so that drift hits all alike.
    let mut times = vec![[const { Vec::new() }; 3]; routes.len()];
    for _ in 0..ROUNDS {
        for (route, times) in routes.iter().zip(&mut times) {
            let tasks = [(1, 0, mib << 20), (1, mib << 20, 0), (connections.max(1), 0, 1)];
            for ((count, up, down), times) in tasks.into_iter().zip(times) {
                let start = Instant::now();
                (0..count).try_for_each(|_| route.exchange(server, up, down))?;
                times.push((start.elapsed() / count).as_secs_f64());
            }
        }
    }
    let median = |mut times: Vec<f64>| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1;
    let medians: Vec<_> = times.into_iter().map(|tasks| tasks.map(median)).collect();

    println!("{:<20}{:>23}{:>23}{:>24}", "", "download", "upload", "new connection");
    for (route, &[down, up, connection]) in routes.iter().zip(&medians) {
        print!("{:<20}", route.name);
        for (time, direct) in [(down, medians[0][0]), (up, medians[0][1])] {
            print!("{:>10.0} MiB/s ({:.2})", mib as f64 / time, direct / time);
        }
        println!("{:>10.2} ms ({:+.2} ms)", connection * 1e3, (connection - medians[0][2]) * 1e3);
    }
    Ok(())
}

fn routes(server: SocketAddr, root: &str) -> Result<Vec<Route>> {
    let file = env::temp_dir().join(format!("skilljail-bench-{}.pem", process::id()));
    fs::File::create_new(&file)?.write_all(root.as_bytes())?;
    let [roots, same_roots] = [(); 2].map(|()| Roots::read(std::slice::from_ref(&file)));
    fs::remove_file(file)?;
    let secret =
        Secret { name: "KEY".into(), hosts: vec![server.to_string().parse()?], aliases: vec![] };
    let credential =
        Credential::new(secret, || Ok("sk-bench-0123456789abcdefghijklmnopqrstuv".into()))?;
    let token = credential.placeholder().to_owned();

    let route = |name, methods: Option<&str>, inspection: Option<Inspection>| -> Result<Route> {
        let trust = trusting(&inspection.as_ref().map_or(root.into(), Inspection::added_roots))?;
        let mut route = Route { name, proxy: None, trust, token: token.clone() };
        if let Some(methods) = methods {
            let listener = TcpListener::bind("127.0.0.1:0")?;
            route.proxy = Some(listener.local_addr()?);
            let policy = NetPolicy::new(vec![format!("{methods}{server}").parse()?]);
            let config = ProxyConfig {
                inspection: inspection.map(Arc::new),
                ..ProxyConfig::new(policy, DiscardRecords)
            };
            thread::spawn(|| skilljail_proxy::run(vec![Inbound::Proxy(listener)], config));
        }
        Ok(route)
    };
    Ok(vec![
        route("direct", None, None)?,
        route("plain tunnel", Some(""), None)?,
        route("terminated, rules", Some("POST "), Some(Inspection::new(roots, vec![])?))?,
        route(
            "terminated, secret",
            Some(""),
            Some(Inspection::new(same_roots, vec![credential])?),
        )?,
    ])
}

#[expect(deprecated, reason = "it takes the one provider that is built in, which is the proxy's")]
fn trusting(pem: &str) -> Result<Arc<ClientConfig>> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    let mut config = ClientConfig::builder().with_root_certificates(store).with_no_client_auth();
    config.resumption = Resumption::disabled();
    Ok(Arc::new(config))
}

impl Route {
    /// One request on a new connection, with bodies of these sizes.
    fn exchange(&self, server: SocketAddr, up: usize, down: usize) -> Result<()> {
        let mut stream = buffered(TcpStream::connect(self.proxy.unwrap_or(server))?)?;
        if self.proxy.is_some() {
            stream.write_all(format!("CONNECT {server} HTTP/1.1\r\n\r\n").as_bytes())?;
            read_head(&mut stream.0)?;
        }
        let tls = ClientConnection::new(Arc::clone(&self.trust), server.ip().into())?;
        let mut stream = StreamOwned::new(tls, stream);
        let fields = format!("Host: {server}\r\nX-Api-Key: {}\r\nContent-Length: {up}", self.token);
        send(&mut stream, &format!("POST /{down}/{up} HTTP/1.1\r\n{fields}\r\n\r\n"), up)?;
        let head = read_head(&mut stream)?;
        if !head.starts_with("HTTP/1.1 200") {
            return Err(format!("{}: {head}", self.name).into());
        }
        Ok(skip(&mut stream, down)?)
    }
}

/// Answers `POST /DOWN/UP`, once for each connection. Returns its address and its root.
fn start_server() -> Result<(SocketAddr, String)> {
    let mut root = CertificateParams::default();
    root.distinguished_name.push(DnType::CommonName, "Root of the benchmark");
    root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let (root, key) =
        (CertifiedIssuer::self_signed(root, KeyPair::generate()?)?, KeyPair::generate()?);
    let chain = vec![CertificateParams::new(["127.0.0.1".into()])?.signed_by(&key, &root)?.into()];
    #[expect(deprecated, reason = "it takes the one provider that is built in")]
    let config = ServerConfig::builder().with_no_client_auth();
    let mut config =
        config.with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
    // Neither the proxy nor the direct client may then resume a session.
    config.send_tls13_tickets = 0;

    let (config, listener) = (Arc::new(config), TcpListener::bind("127.0.0.1:0")?);
    let address = listener.local_addr()?;
    let answer = move |stream| -> Result<()> {
        let mut stream =
            StreamOwned::new(ServerConnection::new(Arc::clone(&config))?, buffered(stream)?);
        let head = read_head(&mut stream)?;
        let mut sizes = head.split(['/', ' ']).filter_map(|part| part.parse().ok());
        let (down, up) = sizes.next().zip(sizes.next()).ok_or("no sizes")?;
        skip(&mut stream, up)?;
        Ok(send(&mut stream, &format!("HTTP/1.1 200 OK\r\nContent-Length: {down}\r\n\r\n"), down)?)
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(answer(stream))));
    Ok((address, root.pem()))
}

fn send(stream: &mut impl Write, head: &str, length: usize) -> io::Result<()> {
    // Text with the letters of a secret, so that the search for one does real work.
    let line = br#"{"id": "task-0123456789", "url": "https://example.com/a_b", "kind": "bench"}, "#;
    let block = line.repeat(length.min(BLOCK_BYTES) / line.len() + 1);
    stream.write_all(head.as_bytes())?;
    for sent in (0..length).step_by(BLOCK_BYTES) {
        stream.write_all(&block[..BLOCK_BYTES.min(length - sent)])?;
    }
    stream.flush()
}

fn skip(stream: &mut impl BufRead, mut length: usize) -> io::Result<()> {
    while length > 0 {
        let count = stream.fill_buf()?.len().min(length);
        if count == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        stream.consume(count);
        length -= count;
    }
    Ok(())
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
