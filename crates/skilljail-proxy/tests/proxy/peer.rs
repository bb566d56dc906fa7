//! A blocking HTTP peer that leaves every byte under the test's control.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Duration;

/// Turns a hang into a failure. No passing test waits for it.
pub const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Peer(BufReader<TcpStream>);

impl Peer {
    pub fn new(stream: TcpStream) -> Peer {
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        Peer(BufReader::new(stream))
    }

    pub fn to(address: SocketAddr) -> Peer {
        Peer::new(TcpStream::connect(address).unwrap())
    }

    /// Sends `text` with each newline as CRLF.
    pub fn send(&mut self, text: &str) -> &mut Peer {
        self.send_bytes(text.replace('\n', "\r\n").as_bytes())
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) -> &mut Peer {
        self.0.get_mut().write_all(bytes).unwrap();
        self
    }

    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    pub fn finish_sending(&mut self) -> &mut Peer {
        self.0.get_ref().shutdown(Shutdown::Write).unwrap();
        self
    }

    /// Reads up to and including the first line that is `last`, with each CRLF as a newline.
    pub fn through_line(&mut self, last: &str) -> String {
        let mut text = String::new();
        for line in self.0.by_ref().lines().map(Result::unwrap) {
            text += &format!("{line}\n");
            if line == last {
                return text;
            }
        }
        panic!("the stream ended before {last:?}, after {text:?}");
    }

    /// Reads a head, and the body that its Content-Length announces.
    pub fn message(&mut self) -> String {
        let head = self.through_line("");
        let length = header(&head, "content-length").map_or(0, |n| n.parse().unwrap());
        let mut body = vec![0; length];
        self.0.read_exact(&mut body).unwrap();
        head + &String::from_utf8(body).unwrap()
    }

    pub fn into_stream(self) -> TcpStream {
        self.0.into_inner()
    }

    /// Reads to the end of the stream.
    pub fn rest(&mut self) -> String {
        std::io::read_to_string(&mut self.0).unwrap()
    }
}

pub fn header<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = message.lines().filter_map(|line| line.split_once(": "));
    fields.find_map(|(key, value)| key.eq_ignore_ascii_case(name).then_some(value))
}

pub fn status(response: &str) -> u16 {
    response.split(' ').nth(1).unwrap().parse().unwrap()
}
