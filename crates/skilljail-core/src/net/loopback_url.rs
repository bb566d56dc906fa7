//! The address of a service on this machine, as a setting such as `DATABASE_URL` gives it.

use super::host::Host;

/// The port that a URL with this scheme has when it names none.
#[rustfmt::skip]
const DEFAULT_PORTS: [(&str, u16); 9] = [
    ("postgres", 5432), ("postgresql", 5432), ("mysql", 3306), ("mariadb", 3306), ("redis", 6379), ("valkey", 6379),
    ("mongodb", 27017), ("amqp", 5672), ("nats", 4222),
];

/// `[SCHEME://][USER[:PASSWORD]@]HOST[:PORT][/PATH]`, whose host is a loopback one.
pub(crate) struct LoopbackUrl<'a> {
    text: &'a str,
    scheme: &'a str,
    login: Option<&'a str>,
    port: Option<u16>,
}

impl<'a> LoopbackUrl<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (login, address) =
            authority.rsplit_once('@').map_or((None, authority), |(login, it)| (Some(login), it));
        let (host, port) = Host::parse_with_port(address).ok()?;
        let is_local = host.is_loopback() || matches!(host, Host::Ip(ip) if ip.is_unspecified());
        // With an `@` further on, what looked like the host may be the start of a password.
        (is_local && !path.contains('@')).then_some(Self { text, scheme, login, port })
    }

    /// Whether it is the address of a web server, which may be the project's own.
    pub fn is_web(&self) -> bool {
        matches!(self.scheme, "http" | "https" | "ws" | "wss")
    }

    pub fn port(&self) -> Option<u16> {
        // Such as `jdbc:postgresql`, and `postgresql+asyncpg`.
        let mut parts = self.scheme.split([':', '+']);
        let default = parts.find_map(|part| DEFAULT_PORTS.iter().find(|(it, _)| *it == part));
        self.port.or(default.map(|(_, port)| *port))
    }

    /// The URL with any password replaced. `None` if its user's name may be a token.
    pub fn with_password(&self, password: &str) -> Option<String> {
        let Some(login) = self.login else { return Some(self.text.into()) };
        let (user, has_password) = login.split_once(':').map_or((login, false), |it| (it.0, true));
        let is_a_name =
            !self.is_web() && !self.scheme.is_empty() && !crate::env_vars::holds_token(user);
        let replacement =
            if has_password { format!("{user}:{password}@") } else { format!("{user}@") };
        is_a_name.then(|| self.text.replacen(&format!("{login}@"), &replacement, 1))
    }
}
