//! Parses a host name or an IP address, once and strictly.
//!
//! Allowlists are bypassed where the checker and the resolver read the same text differently, so
//! any spelling with a second reading is refused here, and only the parsed value is ever connected to.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

const MAX_NAME_LENGTH: usize = 253;
const MAX_LABEL_LENGTH: usize = 63;

/// A DNS name or an IP address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    Name(HostName),
    Ip(IpAddr),
}

/// A lower-case ASCII name with no trailing dot, which no resolver can take for an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostName(String);

/// Why some text is not a host. It never repeats the text, which may hold a credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostError {
    #[error("the host or one of its labels is empty; write a name such as example.com")]
    Empty,
    #[error("the name is too long; use at most 63 characters a label and 253 in all")]
    TooLong,
    #[error("the name is not ASCII; write its xn-- form")]
    NotAscii,
    #[error("the name holds a forbidden character; use letters, digits, '-', '_' and '.'")]
    Character,
    #[error("the name ends in a number; write an IPv4 address as four plain decimal numbers")]
    Numeric,
    #[error("bad IPv6 address; write it in brackets and without a zone, such as [::1]:3000")]
    Ipv6,
    #[error("bad port; write one number from 1 to 65535")]
    Port,
}

impl Host {
    /// Parses `host` or `host:port`. An IPv6 address needs its brackets here.
    pub fn parse_with_port(text: &str) -> Result<(Host, Option<u16>), HostError> {
        let (host, port) = split_port(text)?;
        Ok((host.parse()?, port))
    }

    /// Whether this is `localhost`, `::1` or in 127.0.0.0/8.
    pub fn is_loopback(&self) -> bool {
        match self {
            Host::Name(name) => name.as_str() == "localhost",
            Host::Ip(ip) => ip.to_canonical().is_loopback(),
        }
    }
}

impl From<IpAddr> for Host {
    /// An IPv4-mapped address becomes the IPv4 address that the kernel would connect to.
    fn from(ip: IpAddr) -> Host {
        Host::Ip(ip.to_canonical())
    }
}

impl FromStr for Host {
    type Err = HostError;

    fn from_str(text: &str) -> Result<Host, HostError> {
        let bracketed = text.strip_prefix('[').and_then(|t| t.strip_suffix(']'));
        if let Ok(ip) = bracketed.unwrap_or(text).parse::<Ipv6Addr>() {
            return Ok(IpAddr::V6(ip).into());
        }
        if text.starts_with('[') {
            return Err(HostError::Ipv6);
        }
        // The standard parser takes four decimal numbers with no leading zeros, and nothing else.
        match without_root_dot(text).parse() {
            Ok(ip) => Ok(Host::Ip(IpAddr::V4(ip))),
            Err(_) => text.parse().map(Host::Name),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Host::Name(name) => name.fmt(f),
            Host::Ip(IpAddr::V4(ip)) => ip.fmt(f),
            Host::Ip(IpAddr::V6(ip)) => write!(f, "[{ip}]"),
        }
    }
}

impl HostName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this name is a subdomain of `domain`, at any depth. A name is not under itself.
    pub fn is_under(&self, domain: &HostName) -> bool {
        self.0.strip_suffix(domain.as_str()).is_some_and(|rest| rest.ends_with('.'))
    }
}

impl FromStr for HostName {
    type Err = HostError;

    fn from_str(text: &str) -> Result<HostName, HostError> {
        if !text.is_ascii() {
            return Err(HostError::NotAscii);
        }
        let name = without_root_dot(text).to_ascii_lowercase();
        if name.len() > MAX_NAME_LENGTH {
            return Err(HostError::TooLong);
        }
        name.split('.').try_for_each(check_label)?;
        if name.rsplit('.').next().is_some_and(is_number) {
            return Err(HostError::Numeric);
        }
        Ok(HostName(name))
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Splits off `:port`, leaving the host unparsed because a rule may put a wildcard there.
pub(super) fn split_port(text: &str) -> Result<(&str, Option<u16>), HostError> {
    let Some((host, port)) = text.rsplit_once(':').filter(|_| !text.ends_with(']')) else {
        return Ok((text, None));
    };
    // Without brackets, `::1:80` could be an address, or an address and a port.
    if host.contains(':') && !host.ends_with(']') {
        return Err(HostError::Ipv6);
    }
    match port.parse() {
        Ok(number @ 1..) if !port.starts_with('+') => Ok((host, Some(number))),
        _ => Err(HostError::Port),
    }
}

fn without_root_dot(text: &str) -> &str {
    text.strip_suffix('.').unwrap_or(text)
}

fn check_label(label: &str) -> Result<(), HostError> {
    let permitted = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    match label.len() {
        0 => Err(HostError::Empty),
        _ if !label.bytes().all(permitted) => Err(HostError::Character),
        1..=MAX_LABEL_LENGTH => Ok(()),
        _ => Err(HostError::TooLong),
    }
}

/// `getaddrinfo` and browsers read `127.1`, `2130706433` and `0x7f.1` as addresses. All such
/// spellings end in a number, and no top-level domain is one.
fn is_number(label: &str) -> bool {
    match label.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => label.bytes().all(|byte| byte.is_ascii_digit()),
    }
}
