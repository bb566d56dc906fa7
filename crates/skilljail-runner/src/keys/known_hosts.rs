//! The user's `known_hosts` files, which say whose key a host key is.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use skilljail_core::input::read_optional;

use super::destination::Destination;
use super::host_key::HostKey;
use super::ssh_config::matches_patterns;
use super::wire::Fields;

pub struct KnownHosts(Vec<Entry>);

struct Entry {
    marker: Marker,
    /// Patterns with commas between them, or `|1|SALT|HASH`.
    hosts: String,
    key: Vec<u8>,
    /// The line, less its comment.
    text: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Marker {
    None,
    Authority,
    Revoked,
}

/// The bytes of the public key that `TYPE BASE64` spells.
pub fn decode_public_key(kind: &str, base64: &str) -> Option<Vec<u8>> {
    let key = BASE64_STANDARD.decode(base64).ok()?;
    (Fields::of(&key)?.text()? == kind).then_some(key)
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let words: Vec<_> = line.split_whitespace().collect();
        let (marker, start) = match *words.first()? {
            "@cert-authority" => (Marker::Authority, 1),
            "@revoked" => (Marker::Revoked, 1),
            word if word.starts_with(['#', '@']) => return None,
            _ => (Marker::None, 0),
        };
        let [hosts, kind, base64, ..] = words[start..] else { return None };
        let (key, text) = (decode_public_key(kind, base64)?, words[..start + 3].join(" "));
        Some(Self { marker, hosts: hosts.into(), key, text })
    }

    fn is_for(&self, destination: &Destination) -> bool {
        let name = destination.known_name();
        let Some(hashed) = self.hosts.strip_prefix("|1|") else {
            return matches_patterns(self.hosts.split(','), &name);
        };
        let parts: Vec<_> = hashed.split('|').map(|part| BASE64_STANDARD.decode(part)).collect();
        let [Ok(salt), Ok(hash)] = &parts[..] else { return false };
        let salt = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt);
        hmac::verify(&salt, name.as_bytes(), hash).is_ok()
    }
}

impl KnownHosts {
    pub fn read(files: &[PathBuf]) -> Self {
        let texts: Vec<_> = files.iter().filter_map(read_optional).collect();
        Self(texts.iter().flat_map(|text| text.lines()).filter_map(Entry::parse).collect())
    }

    /// As one file, with nothing but the valid entries.
    pub fn text(&self) -> String {
        self.0.iter().map(|entry| entry.text.clone() + "\n").collect()
    }

    /// The hosts that are listed by their plain names.
    pub fn destinations(&self) -> impl Iterator<Item = Destination> {
        let names = self.0.iter().flat_map(|entry| entry.hosts.split(','));
        names.filter_map(Destination::from_known_name)
    }

    pub fn knows(&self, destination: &Destination) -> bool {
        self.0.iter().any(|entry| entry.marker != Marker::Revoked && entry.is_for(destination))
    }

    pub fn is_key_of(&self, host_key: &HostKey, destination: &Destination) -> bool {
        let entries = |marker, key: &[u8]| {
            Vec::from_iter(self.0.iter().filter(|it| it.marker == marker && it.key == key))
        };
        let lists =
            |marker, key: &[u8]| entries(marker, key).iter().any(|it| it.is_for(destination));
        let is_revoked = |key: &[u8]| !entries(Marker::Revoked, key).is_empty();
        let is_certified = host_key.certificate.as_ref().is_some_and(|certificate| {
            certificate.principals.contains(&destination.principal())
                && lists(Marker::Authority, &certificate.authority)
                && !is_revoked(&certificate.authority)
        });
        !is_revoked(&host_key.key) && (is_certified || lists(Marker::None, &host_key.key))
    }
}
