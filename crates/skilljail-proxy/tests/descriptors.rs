//! Running out of file descriptors. This is a test binary of its own, because `RLIMIT_NOFILE`
//! applies to the whole process.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;
use std::{iter, thread};

use rustix::process::{Resource, getrlimit, setrlimit};
use skilljail_proxy::{AuditSink, Inbound, ProxyConfig, RequestRecord, run};

struct DiscardRecords;

impl AuditSink for DiscardRecords {
    fn check_writable(&self) -> io::Result<()> {
        Ok(())
    }

    fn record(&self, _: RequestRecord) -> io::Result<()> {
        Ok(())
    }
}

fn is_answered(client: &mut TcpStream, wait: Duration) -> bool {
    client.set_read_timeout(Some(wait)).unwrap();
    client.write_all(b"GET / HTTP/1.1\r\n\r\n").is_ok() && client.read_exact(&mut [0]).is_ok()
}

#[test]
fn accepting_resumes_once_descriptors_are_free_again() {
    let timeout = Duration::from_secs(20);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = {
        let address = listener.local_addr().unwrap();
        move || TcpStream::connect(address).unwrap()
    };
    let config = ProxyConfig::new(Default::default(), DiscardRecords);
    thread::spawn(|| run(vec![Inbound::Proxy(listener)], config));
    let mut first = connect();
    assert!(is_answered(&mut first, timeout));

    let mut limit = getrlimit(Resource::Nofile);
    limit.current = Some(64);
    setrlimit(Resource::Nofile, limit).unwrap();
    let mut duplicates: Vec<_> = iter::from_fn(|| first.try_clone().ok()).collect();
    // Free one descriptor for the client's socket, which leaves none for the proxy's `accept`.
    duplicates.pop();
    let mut second = connect();
    assert!(!is_answered(&mut second, Duration::from_millis(200)));

    drop(duplicates);
    assert!(is_answered(&mut connect(), timeout));
}
