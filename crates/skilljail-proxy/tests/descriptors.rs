//! Running out of descriptors. A test binary of its own, because the limit is the whole process's.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;
use std::{iter, thread};

use rustix::process::{Resource, getrlimit, setrlimit};
use skilljail_proxy::{Egress, Entrance, serve};

fn is_answered(client: &mut TcpStream, wait: Duration) -> bool {
    client.set_read_timeout(Some(wait)).unwrap();
    client.write_all(b"GET / HTTP/1.1\r\n\r\n").is_ok() && client.read_exact(&mut [0]).is_ok()
}

#[test]
fn accepting_resumes_once_descriptors_are_free_again() {
    let patience = Duration::from_secs(20);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = {
        let address = listener.local_addr().unwrap();
        move || TcpStream::connect(address).unwrap()
    };
    let egress = Egress::new(Default::default(), drop);
    thread::spawn(|| serve(vec![Entrance::Proxy(listener)], egress));
    let mut first = connect();
    assert!(is_answered(&mut first, patience));

    let mut limit = getrlimit(Resource::Nofile);
    limit.current = Some(64);
    setrlimit(Resource::Nofile, limit).unwrap();
    let mut hoard: Vec<_> = iter::from_fn(|| first.try_clone().ok()).collect();
    // One for the client's end, and none for the proxy's.
    hoard.pop();
    let mut second = connect();
    assert!(!is_answered(&mut second, Duration::from_millis(200)));

    drop(hoard);
    assert!(is_answered(&mut connect(), patience));
}
