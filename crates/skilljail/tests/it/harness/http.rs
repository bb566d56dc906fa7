//! As much HTTP/1.1 as the loopback servers need.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;

pub struct Request {
    /// The request line and the headers, as sent.
    pub head: String,
    pub body: Vec<u8>,
}

pub struct Connection(BufReader<TcpStream>);

/// Serves each connection on a thread of its own until the process ends. Returns the port.
pub fn listen(serve: impl Fn(Connection) -> io::Result<()> + Clone + Send + 'static) -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(Connection(BufReader::new(stream))));
        }
    });
    port
}

impl Connection {
    pub fn request(&mut self) -> io::Result<Request> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && !head.ends_with("\n\n") {
            // A peer that hangs up early still counts: its few bytes could be a leak.
            if !matches!(self.0.read_line(&mut head), Ok(1..)) {
                break;
            }
        }
        if head.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let length = head
            .lines()
            .filter_map(|line| line.split_once(':'))
            .find(|(name, _)| name.eq_ignore_ascii_case("content-length"))
            .and_then(|(_, value)| value.trim().parse().ok());
        let mut body = Vec::new();
        let _ = (&mut self.0).take(length.unwrap_or(0)).read_to_end(&mut body);
        Ok(Request { head, body })
    }

    pub fn accept_tunnel(&mut self) -> io::Result<()> {
        self.0.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n")
    }

    pub fn respond(self, status: &str, content_type: &str, body: &str) -> io::Result<()> {
        let length = body.len();
        let response = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\n\
             Content-Length: {length}\r\nConnection: close\r\n\r\n{body}"
        );
        self.0.into_inner().write_all(response.as_bytes())
    }
}
