//! ssh's `ProxyCommand`: joins standard input and output to a host, through the jail's proxy.
//!
//! It runs in the jail and is not trusted. macOS's `nc` could do the same, but takes a proxy's
//! password only from a terminal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsFd;

use base64::prelude::{BASE64_STANDARD, Engine};

pub const VERB: &str = "--seatbelt-connect";

pub fn run(host: &str, port: &str) -> io::Result<()> {
    let url = std::env::var("HTTPS_PROXY").unwrap_or_default();
    let mut replies = connect(&url, host, port)?;
    let mut requests = replies.get_ref().try_clone()?;
    std::thread::Builder::new().spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut requests);
        requests.shutdown(Shutdown::Write)
    })?;
    // `io::stdout` would hold back whatever follows the last newline.
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    // `dyn` keeps `io::copy` from using Linux's `splice`, which locks the pipe while it waits.
    io::copy(&mut replies as &mut dyn Read, &mut output).map(drop)
}

/// Sends CONNECT to the proxy at `url`, and reads its answer up to the first byte of the tunnel.
pub fn connect(url: &str, host: &str, port: &str) -> io::Result<BufReader<TcpStream>> {
    let parts = url.strip_prefix("http://").and_then(|rest| rest.split_once('@'));
    let (userinfo, address) = parts.ok_or(io::Error::other("HTTPS_PROXY is not the jail's"))?;
    let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
    let (target, login) = (format!("{host}:{port}"), BASE64_STANDARD.encode(userinfo));
    let request = format!(
        "CONNECT {target} HTTP/1.1\r\nHost: {target}\r\nProxy-Authorization: Basic {login}\r\n\r\n"
    );
    let mut proxy = BufReader::new(TcpStream::connect(address)?);
    proxy.get_mut().write_all(request.as_bytes())?;
    let lines = (&mut proxy).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    match head.first().map_or("nothing", String::as_str) {
        status if status.split(' ').nth(1) == Some("200") => Ok(proxy),
        status => Err(io::Error::other(format!("for {target}, the proxy answered {status}"))),
    }
}
