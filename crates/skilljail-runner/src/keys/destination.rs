//! An ssh server's address, and the one that an `ssh` command line names.

use std::fmt;

use skilljail_core::net::{Host, NetPolicy};

use super::ssh_config::{SshConfig, split_setting};

const DEFAULT_PORT: u16 = 22;
/// DNS's own limit. It also bounds the time that matching a name against a pattern takes.
const MAX_NAME_BYTES: usize = 253;
/// The options of ssh(1) that take a value.
const WITH_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";
/// With one of these, ssh connects to nothing.
const OFFLINE: &str = "GOQV";

#[derive(Clone, PartialEq)]
pub struct Destination {
    pub host: Host,
    pub port: u16,
    /// The user's `HostKeyAlias` for it.
    pub key_alias: Option<String>,
}

impl Destination {
    /// Reads `HOST` or `[HOST]:PORT`, as `known_hosts` spells them.
    pub fn from_known_name(name: &str) -> Option<Self> {
        match name.strip_prefix('[').and_then(|rest| rest.split_once("]:")) {
            Some((host, port)) => Self::new(host, port.parse().ok()?),
            None => Self::new(name, DEFAULT_PORT),
        }
    }

    fn new(host: &str, port: u16) -> Option<Self> {
        let host = host.parse().or_else(|_| format!("[{host}]").parse()).ok()?;
        Some(Self { host, port, key_alias: None })
    }

    /// Its name in a host certificate.
    pub fn principal(&self) -> String {
        let host = || self.host.to_string().trim_matches(['[', ']']).into();
        self.key_alias.clone().unwrap_or_else(host)
    }

    /// Its name in `known_hosts`.
    pub fn known_name(&self) -> String {
        match (self.principal(), self.port) {
            (name, port) if port == DEFAULT_PORT || self.key_alias.is_some() => name,
            (name, port) => format!("[{name}]:{port}"),
        }
    }

    /// A rule with methods or paths allows only HTTP.
    pub fn is_allowed_by(&self, net: &NetPolicy) -> bool {
        net.check_host(&self.host, self.port).is_ok() && !net.narrows(&self.host, self.port)
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// What matters here of an `ssh` command line. A skill has chosen all of it.
#[derive(Default)]
pub struct SshCommand {
    /// The host as it was typed, which may be an alias.
    pub name: String,
    host_name: Option<String>,
    port: Option<u16>,
    pub has_own_key: bool,
}

impl SshCommand {
    /// `None` if it connects to nothing.
    pub fn parse(arguments: &[String]) -> Option<Self> {
        let (mut command, mut words) = (Self::default(), arguments.iter());
        while let Some(word) = words.next() {
            let Some(letters) = word.strip_prefix('-') else {
                if !command.name.is_empty() {
                    break;
                }
                command.set_target(word);
                continue;
            };
            for (index, letter) in letters.char_indices() {
                if OFFLINE.contains(letter) {
                    return None;
                }
                if WITH_VALUE.contains(letter) {
                    let attached = Some(&letters[index + 1..]).filter(|it| !it.is_empty());
                    command.set_option(letter, attached.or_else(|| Some(words.next()?.as_str()))?);
                    break;
                }
            }
        }
        (1..=MAX_NAME_BYTES).contains(&command.name.len()).then_some(command)
    }

    fn set_target(&mut self, word: &str) {
        let url = word.strip_prefix("ssh://");
        let mut name = url.unwrap_or(word).rsplit('@').next().unwrap_or_default();
        if let Some((host, port)) = name.rsplit_once(':').filter(|_| url.is_some()) {
            (name, self.port) = (host, self.port.or(port.parse().ok()));
        }
        self.name = name.into();
    }

    fn set_option(&mut self, letter: char, value: &str) {
        let (key, value) = match letter {
            'o' => split_setting(value),
            'p' => ("port".into(), value),
            'i' => ("identityfile".into(), value),
            _ => return,
        };
        match &*key {
            "port" => self.port = self.port.or(value.parse().ok()),
            "hostname" => _ = self.host_name.get_or_insert(value.into()),
            "identityfile" => self.has_own_key = true,
            _ => {}
        }
    }

    pub fn destination(&self, config: &SshConfig) -> Option<Destination> {
        let setting = |key| config.value(&self.name, key);
        let host = setting("hostname").unwrap_or("%h").replace("%h", &self.name);
        let port = setting("port").and_then(|port| port.parse().ok()).unwrap_or(DEFAULT_PORT);
        let chosen =
            Destination::new(self.host_name.as_ref().unwrap_or(&host), self.port.unwrap_or(port))?;
        // Otherwise a skill could lend an allowed address to the key of any host in the config.
        let is_as_configured = Destination::new(&host, port).as_ref() == Some(&chosen);
        let key_alias = setting("hostkeyalias").filter(|_| is_as_configured);
        Some(Destination { key_alias: key_alias.map(str::to_lowercase), ..chosen })
    }
}
