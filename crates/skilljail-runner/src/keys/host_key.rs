//! An ssh server's key or certificate, and the check of its signatures.

use std::time::SystemTime;

use ring::signature::{
    self as ring_signature, EcdsaVerificationAlgorithm, RsaPublicKeyComponents, UnparsedPublicKey,
};

use super::wire::{Fields, string};

const CERTIFICATE_SUFFIX: &str = "-cert-v01@openssh.com";
const HOST_CERTIFICATE: u32 = 2;

pub struct HostKey {
    /// The plain public key, as `known_hosts` has it.
    pub key: Vec<u8>,
    /// Set if the key came in a host certificate that is valid now.
    pub certificate: Option<Certificate>,
}

pub struct Certificate {
    /// The key that has signed it.
    pub authority: Vec<u8>,
    pub principals: Vec<String>,
}

impl HostKey {
    pub fn parse(blob: &[u8]) -> Option<Self> {
        let mut fields = Fields::of(blob)?;
        let name = fields.text()?;
        let Some(algorithm) = name.strip_suffix(CERTIFICATE_SUFFIX) else {
            return Some(Self { key: blob.into(), certificate: None });
        };
        let _nonce = fields.bytes()?;
        let mut key = string(algorithm.as_bytes())?;
        for _ in 0..if algorithm == "ssh-ed25519" { 1 } else { 2 } {
            key.extend(string(&fields.bytes()?)?);
        }
        Some(Self { key, certificate: Certificate::validate(blob, fields) })
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        verify(&self.key, message, signature).is_some()
    }
}

impl Certificate {
    /// `fields` are those of `blob` that follow the key. See OpenSSH's `PROTOCOL.certkeys`.
    fn validate(blob: &[u8], mut fields: Fields) -> Option<Self> {
        let (_serial, kind, _id) = (fields.read::<u64>()?, fields.read::<u32>()?, fields.bytes()?);
        let principals = fields.read()?;
        let validity = fields.read::<u64>()?..fields.read::<u64>()?;
        let critical_options = fields.bytes()?;
        let (_extensions, _reserved) = (fields.bytes()?, fields.bytes()?);
        let authority = fields.bytes()?;
        let signed = &blob[..blob.len() - fields.remaining()];
        verify(&authority, signed, &fields.bytes()?)?;
        fields.end()?;
        let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs();
        (kind == HOST_CERTIFICATE && critical_options.is_empty() && validity.contains(&now))
            .then_some(Self { authority, principals })
    }
}

/// Supports Ed25519, ECDSA on P-256 and P-384, and RSA of 2048 bits or more with SHA-2.
fn verify(key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
    let (mut key, mut signature) = (Fields::of(key)?, Fields::of(signature)?);
    let (key_type, scheme, signature) = (key.text()?, signature.text()?, signature.bytes()?);
    let ecdsa = |mut key: Fields, algorithm: &'static EcdsaVerificationAlgorithm, size| {
        let (_curve, point, mut numbers) = (key.bytes()?, key.bytes()?, Fields::of(&signature)?);
        let fixed = [padded(&numbers.bytes()?, size)?, padded(&numbers.bytes()?, size)?].concat();
        UnparsedPublicKey::new(algorithm, point).verify(message, &fixed).ok()
    };
    let rsa = |mut key: Fields, parameters| {
        let (e, n) = (key.bytes()?, key.bytes()?);
        let key = RsaPublicKeyComponents { n: trimmed(&n), e: trimmed(&e) };
        key.verify(parameters, message, &padded(&signature, key.n.len())?).ok()
    };
    match (&*key_type, &*scheme) {
        ("ssh-ed25519", "ssh-ed25519") => {
            let key = UnparsedPublicKey::new(&ring_signature::ED25519, key.bytes()?);
            key.verify(message, &signature).ok()
        }
        ("ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256") => {
            ecdsa(key, &ring_signature::ECDSA_P256_SHA256_FIXED, 32)
        }
        ("ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384") => {
            ecdsa(key, &ring_signature::ECDSA_P384_SHA384_FIXED, 48)
        }
        ("ssh-rsa", "rsa-sha2-256") => rsa(key, &ring_signature::RSA_PKCS1_2048_8192_SHA256),
        ("ssh-rsa", "rsa-sha2-512") => rsa(key, &ring_signature::RSA_PKCS1_2048_8192_SHA512),
        _ => None,
    }
}

/// A big-endian number with no leading zero.
fn trimmed(number: &[u8]) -> &[u8] {
    &number[number.iter().take_while(|byte| **byte == 0).count()..]
}

/// A big-endian number in exactly `size` bytes.
fn padded(number: &[u8], size: usize) -> Option<Vec<u8>> {
    let number = trimmed(number);
    Some([&vec![0; size.checked_sub(number.len())?], number].concat())
}
