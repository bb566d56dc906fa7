//! A filter in front of the user's ssh agent, which lets a jail sign only a login to an allowed host.
//!
//! OpenSSH 8.9 and later bind a connection to an agent to one session: they send its id, with the
//! server's key and signature (`session-bind@openssh.com` in OpenSSH's `PROTOCOL.agent`). A login
//! signs that id, and so is of no use at a server with another key.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::net::Host;
use skilljail_core::text::printable;
use skilljail_store::audit::{Decision, Event};

use super::Keys;
use super::destination::Destination;
use super::host_key::HostKey;
use super::ssh_config::SshConfig;
use super::wire::{Fields, string};

const FAILURE: u8 = 5;
const SUCCESS: u8 = 6;
const REQUEST_IDENTITIES: u8 = 11;
const NO_IDENTITIES: [u8; 5] = [12, 0, 0, 0, 0];
const SIGN_REQUEST: u8 = 13;
const EXTENSION: u8 = 27;
const SESSION_BIND: &str = "session-bind@openssh.com";
const USERAUTH_REQUEST: u8 = 50;

/// OpenSSH's own limits.
const MAX_MESSAGE_BYTES: u32 = 256 << 10;
const MAX_SESSION_ID_BYTES: usize = 128;
/// Long, because the agent may ask the user to confirm or to touch a token.
const TIMEOUT: Duration = Duration::from_secs(100);

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("a jail may only list your public keys, and log in to an allowed host")]
    OtherRequest,
    #[error(
        "that is not a login to the server that ssh has named; ssh must be OpenSSH 8.9 or later"
    )]
    NotALogin,
    #[error("the agent is not forwarded from a jail")]
    Forwarding,
    #[error(
        "the server's signature cannot be verified; its key must be Ed25519, RSA with SHA-2, or ECDSA on P-256 or P-384"
    )]
    BadSignature,
    #[error("your known_hosts does not have the server's key for any host in net.allow")]
    OtherHost,
    #[error("none answers; start ssh-agent and run ssh-add, then start this session again")]
    NoAgent,
    #[error("it holds no key; run ssh-add outside the jail")]
    NoKeys,
    #[error("the audit log cannot be written")]
    Unaudited,
}

enum State {
    Unbound,
    Bound(Session),
    /// A binding was refused. ssh carries on after that, and may pass on a server's own requests.
    Closed,
}

struct Session {
    id: Vec<u8>,
    host_key: Vec<u8>,
    destination: Destination,
}

struct Connection<'a> {
    keys: &'a Keys,
    config: SshConfig<'a>,
    agent: Option<UnixStream>,
    state: State,
}

pub fn serve(keys: &Keys, mut jail: UnixStream) {
    let is_trusted = |path: &Path| keys.is_trusted(path);
    let config = SshConfig::read(&keys.host, &is_trusted);
    let mut connection = Connection { keys, config, agent: None, state: State::Unbound };
    while let Some(request) = receive(&mut jail) {
        let reply = connection.answer(&request).unwrap_or_else(|refusal| {
            keys.refuse("use your ssh agent", refusal);
            vec![FAILURE]
        });
        if send(&mut jail, &reply).is_none() {
            return;
        }
    }
}

fn receive(socket: &mut UnixStream) -> Option<Vec<u8>> {
    let mut length = [0; 4];
    socket.read_exact(&mut length).ok()?;
    let length = Some(u32::from_be_bytes(length)).filter(|it| *it <= MAX_MESSAGE_BYTES)?;
    let mut message = vec![0; length as usize];
    socket.read_exact(&mut message).ok().map(|()| message)
}

fn send(socket: &mut UnixStream, message: &[u8]) -> Option<()> {
    socket.write_all(&string(message)?).ok()
}

impl Connection<'_> {
    fn answer(&mut self, request: &[u8]) -> Result<Vec<u8>, Refusal> {
        match (request, &self.state) {
            (_, State::Closed) => Ok(vec![FAILURE]),
            ([REQUEST_IDENTITIES], _) => {
                let reply = self.ask_agent(request)?;
                if reply == NO_IDENTITIES { Err(Refusal::NoKeys) } else { Ok(reply) }
            }
            ([EXTENSION, body @ ..], State::Unbound) => {
                self.state = State::Closed;
                let session = self.bind(body)?;
                // The user's agent needs the binding for a key that `ssh-add -h` has limited. Its
                // reply is ignored, since agents other than OpenSSH's refuse the extension.
                self.ask_agent(request)?;
                self.state = State::Bound(session);
                Ok(vec![SUCCESS])
            }
            ([SIGN_REQUEST, body @ ..], State::Bound(session)) => {
                let user = session.user_logging_in(body).ok_or(Refusal::NotALogin)?;
                let Destination { host, port, .. } = &session.destination;
                let login = Event::Request {
                    method: "SSH".into(),
                    host: host.to_string(),
                    port: *port,
                    decision: Decision::Allow,
                    reason: Some(printable(format!("a login as {user}, through your agent"))),
                };
                self.keys.auditor.audit(login).map_err(|_| Refusal::Unaudited)?;
                self.ask_agent(request)
            }
            ([SIGN_REQUEST, ..], State::Unbound) => Err(Refusal::NotALogin),
            _ => Err(Refusal::OtherRequest),
        }
    }

    fn bind(&self, body: &[u8]) -> Result<Session, Refusal> {
        let parse = || {
            let mut fields = Fields::of(body)?;
            fields.text().filter(|name| name == SESSION_BIND)?;
            let host_key = fields.bytes()?;
            let id = fields.bytes().filter(|id| id.len() <= MAX_SESSION_ID_BYTES)?;
            let (signature, is_forwarding) = (fields.bytes()?, fields.read::<u8>()? != 0);
            fields.end().map(|()| (host_key, id, signature, is_forwarding))
        };
        let (host_key, id, signature, is_forwarding) = parse().ok_or(Refusal::OtherRequest)?;
        if is_forwarding {
            return Err(Refusal::Forwarding);
        }
        let key = HostKey::parse(&host_key).filter(|key| key.has_signed(&id, &signature));
        let destination = self.allowed_owner(&key.ok_or(Refusal::BadSignature)?);
        Ok(Session { id, host_key, destination: destination.ok_or(Refusal::OtherHost)? })
    }

    /// The host in `net.allow` for which the user's `known_hosts` has `key`.
    fn allowed_owner(&self, key: &HostKey) -> Option<Destination> {
        let (net, known_hosts) = (&self.keys.policy.net, self.config.known_hosts());
        let tried = lock_ignoring_poison(&self.keys.ssh_runs).destinations.clone();
        let in_rules = net.rules().iter().filter_map(|rule| {
            let (host, port) = Host::parse_with_port(&rule.to_string()).ok()?;
            Some(Destination { host, port: port?, key_alias: None })
        });
        let mut candidates = tried.into_iter().chain(in_rules).chain(known_hosts.destinations());
        candidates.find(|it| it.is_allowed_by(net) && known_hosts.is_key_of(key, it))
    }

    fn ask_agent(&mut self, request: &[u8]) -> Result<Vec<u8>, Refusal> {
        let agent = self.agent.take().or_else(|| UnixStream::connect(self.config.agent()?).ok());
        let mut agent = agent.ok_or(Refusal::NoAgent)?;
        agent.set_read_timeout(Some(TIMEOUT)).map_err(|_| Refusal::NoAgent)?;
        let Some(reply) = send(&mut agent, request).and_then(|()| receive(&mut agent)) else {
            // A new connection to the agent would lack the binding.
            self.state = State::Closed;
            return Err(Refusal::NoAgent);
        };
        self.agent = Some(agent);
        Ok(reply)
    }
}

impl Session {
    /// The user's name, if the body of this sign request is a login in this session (RFC 4252, section 7).
    fn user_logging_in(&self, body: &[u8]) -> Option<String> {
        let mut request = Fields::of(body)?;
        let (key, data, _flags) = (request.bytes()?, request.bytes()?, request.read::<u32>()?);
        request.end()?;

        let mut data = Fields::of(&data)?;
        data.bytes().filter(|id| *id == self.id)?;
        data.read::<u8>().filter(|kind| *kind == USERAUTH_REQUEST)?;
        let user = data.text()?;
        data.text().filter(|service| service == "ssh-connection")?;
        let method = data.text()?;
        data.read::<u8>().filter(|has_signature| *has_signature == 1)?;
        let _algorithm = data.text()?;
        data.bytes().filter(|named| *named == key)?;
        match &*method {
            "publickey" => {}
            "publickey-hostbound-v00@openssh.com" => {
                data.bytes().filter(|named| *named == self.host_key)?;
            }
            _ => return None,
        }
        data.end().map(|()| user)
    }
}
