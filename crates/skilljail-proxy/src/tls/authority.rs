//! The certificate authority that one jail trusts, and nothing else does.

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
use skilljail_core::mutex::held;
use skilljail_core::net::Host;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// A session can stay open over a weekend. The key itself ends with the jail.
const LIFETIME_DAYS: u32 = 7;
/// Under a wildcard rule, a jail can ask for any number of names.
const MAX_KEPT_SITES: usize = 256;

pub(crate) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    made: SystemTime,
    sites: Mutex<HashMap<Host, Arc<ServerConfig>>>,
}

impl Authority {
    pub fn new() -> Result<Authority, rcgen::Error> {
        let made = SystemTime::now();
        let mut params = certificate("SkillJail, for one jail", Vec::new(), made)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        Ok(Authority { issuer, made, sites: Mutex::default() })
    }

    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    pub fn is_expiring(&self) -> bool {
        self.made.elapsed().is_ok_and(|age| age > DAY * (LIFETIME_DAYS - 1))
    }

    pub fn server_for(&self, site: &Host) -> Result<Arc<ServerConfig>, Box<dyn Error>> {
        let mut sites = held(&self.sites);
        if let Some(config) = sites.get(site) {
            return Ok(Arc::clone(config));
        }
        if sites.len() == MAX_KEPT_SITES {
            sites.clear();
        }
        let config = Arc::new(self.new_server(site)?);
        sites.insert(site.clone(), Arc::clone(&config));
        Ok(config)
    }

    fn new_server(&self, site: &Host) -> Result<ServerConfig, Box<dyn Error>> {
        let mut names = vec![site.to_string().replace(['[', ']'], "")];
        // A client that dials an address sends no name, so its spelling of loopback is unknown.
        if site.is_loopback() {
            let others = ["localhost", "127.0.0.1", "::1"].map(String::from);
            names.extend(others.into_iter().filter(|other| *other != names[0]).collect::<Vec<_>>());
        }
        let mut params = certificate("SkillJail proxy", names, self.made)?;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 refuses a certificate without it.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &self.issuer)?.into()];

        let mut config = ServerConfig::builder_with_provider(super::provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        config.alpn_protocols = vec![b"http/1.1".into(), b"http/1.0".into()];
        config.ignore_client_order = true;
        config.send_tls13_tickets = 0;
        Ok(config)
    }
}

fn certificate(
    subject: &str,
    names: Vec<String>,
    made: SystemTime,
) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, subject);
    let made =
        rcgen::date_time_ymd(1970, 1, 1) + made.duration_since(UNIX_EPOCH).unwrap_or_default();
    // The clock may be set back while the jail lives.
    params.not_before = made - DAY;
    params.not_after = made + DAY * LIFETIME_DAYS;
    Ok(params)
}
