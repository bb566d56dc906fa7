//! A certificate authority that only one jail trusts. It issues the certificates with which the
//! proxy terminates that jail's TLS.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::net::Host;

use super::provider::provider;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Long enough for a session that stays open over a weekend. The key is discarded with the jail.
const LIFETIME_DAYS: u32 = 7;
/// Bounds the cache of issued certificates. Under a wildcard rule, a jail can ask for any number of
/// names.
const MAX_CACHED_HOSTS: usize = 256;

pub(crate) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    created: SystemTime,
    configs: Mutex<HashMap<Host, Arc<ServerConfig>>>,
}

impl Authority {
    pub fn new() -> Result<Authority, rcgen::Error> {
        let created = SystemTime::now();
        let mut params = certificate_params("SkillJail, for one jail", Vec::new(), created)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        Ok(Authority { issuer, created, configs: Mutex::default() })
    }

    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    pub fn is_expiring(&self) -> bool {
        self.created.elapsed().is_ok_and(|age| age > DAY * (LIFETIME_DAYS - 1))
    }

    pub fn server_config(
        &self,
        host: &Host,
    ) -> Result<Arc<ServerConfig>, Box<dyn Error + Send + Sync>> {
        let mut configs = lock_ignoring_poison(&self.configs);
        if let Some(config) = configs.get(host) {
            return Ok(Arc::clone(config));
        }
        if configs.len() == MAX_CACHED_HOSTS {
            configs.clear();
        }
        let config = Arc::new(self.issue(host)?);
        configs.insert(host.clone(), Arc::clone(&config));
        Ok(config)
    }

    fn issue(&self, host: &Host) -> Result<ServerConfig, Box<dyn Error + Send + Sync>> {
        let mut names = vec![host.to_string().replace(['[', ']'], "")];
        // A client that dials an IP address sends no SNI, so it may expect any name of loopback.
        if host.is_loopback() {
            let others = ["localhost", "127.0.0.1", "::1"].map(String::from);
            names.extend(others.into_iter().filter(|other| *other != names[0]).collect::<Vec<_>>());
        }
        let mut params = certificate_params("SkillJail proxy", names, self.created)?;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 refuses a certificate that has no authority key identifier.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &self.issuer)?.into()];

        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        config.alpn_protocols = vec![b"http/1.1".into(), b"http/1.0".into()];
        config.ignore_client_order = true;
        config.send_tls13_tickets = 0;
        Ok(config)
    }
}

fn certificate_params(
    subject: &str,
    names: Vec<String>,
    created: SystemTime,
) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, subject);
    let created =
        rcgen::date_time_ymd(1970, 1, 1) + created.duration_since(UNIX_EPOCH).unwrap_or_default();
    // Backdated, since the clock may be set back while the jail runs.
    params.not_before = created - DAY;
    params.not_after = created + DAY * LIFETIME_DAYS;
    Ok(params)
}
