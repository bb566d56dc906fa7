//! A loopback web server that stands in for a remote host, or for an upstream proxy.

use std::sync::{Arc, Mutex};

use super::http;

/// The body that [`Server::start`] answers with.
pub const MARKER: &str = "served-2d8b6e40";

pub struct Server {
    pub port: u16,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub fn start() -> Self {
        Self::answering(MARKER)
    }

    /// Answers every request with `body`. It accepts a CONNECT and plays the far end itself,
    /// in plain HTTP, so it never connects anywhere.
    pub fn answering(body: &str) -> Self {
        let heads = Arc::<Mutex<Vec<String>>>::default();
        let (seen, body) = (Arc::clone(&heads), body.to_owned());
        let port = http::listen(move |mut connection| {
            loop {
                let head = connection.request()?.head;
                let is_tunnel = head.starts_with("CONNECT ");
                seen.lock().unwrap().push(head);
                if !is_tunnel {
                    return connection.respond("200 OK", "text/plain", &body);
                }
                connection.accept_tunnel()?;
            }
        });
        Self { port, heads }
    }

    /// The request line and headers of everything received so far.
    pub fn requests(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}
