//! The root certificates that the user trusts. They are kept as PEM text, since the jail needs them
//! as a file at every launch, and are parsed only when the proxy first verifies a server.
//!
//! `rustls-native-certs` does not fit. It reads this process's environment, lets `SSL_CERT_FILE`
//! replace the system's roots where SkillJail adds to them, and returns DER.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use memchr::memmem;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use skilljail_core::input::{list_dir, read_optional};

use super::provider::provider;

/// The first of these files that exists is the system's CA bundle.
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt", // Debian, Arch, NixOS
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Fedora
    "/etc/pki/tls/certs/ca-bundle.crt",   // older Red Hat
    "/etc/ssl/ca-bundle.pem",             // SUSE
    "/etc/ssl/cert.pem",                  // macOS, Alpine
];

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// Root certificates, as PEM.
pub struct Roots {
    pub system: String,
    /// The user's own, such as a company's root.
    pub extra: String,
    client: OnceLock<Result<Arc<ClientConfig>, rustls::Error>>,
}

impl Roots {
    /// The system's roots, and those in `extra`, which names PEM files and directories of them.
    pub fn read(extra: &[PathBuf]) -> Roots {
        let system = SYSTEM_BUNDLES.iter().map(Path::new).find(|bundle| bundle.exists());
        let mut files = Vec::new();
        for path in extra.iter().filter(|path| !system.is_some_and(|it| it.starts_with(path))) {
            files.extend(if path.is_dir() { list_dir(path) } else { vec![path.clone()] });
        }
        files.sort();
        files.dedup();
        let text_of = |file: &Path| certificates_in(&read_optional(file).unwrap_or_default());
        Roots {
            system: system.map(text_of).unwrap_or_default(),
            extra: files.iter().map(|file| text_of(file)).collect(),
            client: OnceLock::new(),
        }
    }

    pub(super) fn client_config(&self) -> Result<Arc<ClientConfig>, rustls::Error> {
        let build = || {
            let mut store = RootCertStore::empty();
            for text in [&self.extra, &self.system] {
                store.add_parsable_certificates(
                    CertificateDer::pem_slice_iter(text.as_bytes()).flatten(),
                );
            }
            let mut config = ClientConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()?
                .with_root_certificates(store)
                .with_no_client_auth();
            config.alpn_protocols = vec![b"http/1.1".into()];
            Ok(Arc::new(config))
        };
        self.client.get_or_init(build).clone()
    }
}

/// Keeps only the certificates of a PEM file, which can also hold a private key. The jail gets a
/// copy.
fn certificates_in(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    for start in memmem::find_iter(text.as_bytes(), BEGIN) {
        let rest = &text[start + BEGIN.len()..];
        let (encoded, after) = rest.split_at(rest.find('-').unwrap_or_default());
        if after.starts_with(END) {
            kept.extend([BEGIN, encoded, END, "\n"]);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_beside_a_certificate_or_inside_a_broken_one_is_left_out() {
        let key = "-----BEGIN PRIVATE KEY-----\nKEY\n-----END PRIVATE KEY-----\n";
        let good = format!("{BEGIN}\nGOOD\n{END}\n");
        let file = format!("{key}{BEGIN}\nCUT\n{key}{END}\n# note\n{good}{key}{BEGIN}");
        assert_eq!(certificates_in(&file), good);
    }
}
