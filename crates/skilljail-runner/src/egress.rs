//! What a jail's proxy is given, and what the jail needs in order to use it: placeholders for its
//! secrets, and the roots by which it trusts the proxy.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use skilljail_core::denial::Denial;
use skilljail_core::machine::{Env, Machine};
use skilljail_core::net::{HostRule, NetPolicy};
use skilljail_core::policy::Policy;
use skilljail_core::policy::system::PROVIDED;
use skilljail_proxy::{Credential, Egress, Inspection, Record, Roots, Token, Upstream};
use skilljail_store::config::Config;

use crate::secret_source::Source;

const ALL_ROOTS: &str = "roots.pem";
const ADDED_ROOTS: &str = "added-roots.pem";

/// Where programs look for roots. The user's own values are trusted upstream.
const TRUST_VARIABLES: [(&str, &str); 11] = [
    ("SSL_CERT_FILE", ALL_ROOTS), // OpenSSL, Python, Go, Ruby, uv
    ("CURL_CA_BUNDLE", ALL_ROOTS),
    ("GIT_SSL_CAINFO", ALL_ROOTS),
    ("REQUESTS_CA_BUNDLE", ALL_ROOTS),
    ("PIP_CERT", ALL_ROOTS),
    ("CARGO_HTTP_CAINFO", ALL_ROOTS),
    ("AWS_CA_BUNDLE", ALL_ROOTS),
    ("HTTPLIB2_CA_CERTS", ALL_ROOTS),
    ("NIX_SSL_CERT_FILE", ALL_ROOTS), // It outranks SSL_CERT_FILE in what Nix has built.
    ("NODE_EXTRA_CA_CERTS", ADDED_ROOTS),
    ("DENO_CERT", ADDED_ROOTS),
];

pub struct Network {
    policy: NetPolicy,
    upstream: Upstream,
    inspection: Option<Arc<Inspection>>,
    /// Files for `Plan::provided`, to be moved there.
    pub provided: Vec<(PathBuf, String)>,
    has_own_roots: bool,
    /// For a backend whose proxy port is open to the whole machine.
    pub token: Option<Token>,
    /// Secrets that have no value, and no other secret to stand in at their hosts.
    lacking: Vec<Denial>,
    has_named_lacking: AtomicBool,
}

impl Network {
    /// Makes a certificate authority only if a secret or a narrowed rule needs one. It starts no
    /// thread and no program.
    pub fn prepare(
        machine: &Machine,
        config: &Config,
        policy: &Policy,
        has_own_loopback: bool,
    ) -> Result<Self> {
        let rules = policy.net.rules();
        let upstream = Upstream::from_env(|name| {
            machine.var(name).filter(|_| !rules.is_empty()).map(String::from)
        })?;

        let (mut credentials, mut unset) = (Vec::new(), Vec::new());
        for secret in &policy.secrets {
            let Some(source) = Source::of(machine, config, policy, &secret.name)? else {
                unset.push(secret);
                continue;
            };
            let mut credential = Credential::new(secret.clone(), move || source.value())?;
            credential.needs_tls = !has_own_loopback
                || policy.listen.iter().any(|ports| secret.is_for_loopback_in(ports));
            credentials.push(credential);
        }
        unset.retain(|secret| credentials.iter().all(|other| other.secret.hosts != secret.hosts));
        unset.dedup_by_key(|secret| &secret.hosts);
        let lacking = unset.iter().map(|secret| {
            Denial::new(
                format!("use the secret {}", secret.name),
                Source::mend(machine, &secret.name),
                None,
            )
        });

        let is_needed = !credentials.is_empty() || rules.iter().any(HostRule::is_narrowed);
        let places = users_roots(machine);
        // The user's roots are out of the jail's view, and a company's proxy may need them.
        let needs_roots = is_needed || (!rules.is_empty() && !places.is_empty());
        let (mut inspection, mut provided) = (None, Vec::new());
        match needs_roots.then(|| Roots::read(&places)) {
            Some(roots) if is_needed => {
                let made = Inspection::new(roots, credentials);
                let made = inspection.insert(made.context("cannot make the jail's certificate")?);
                provided = files_of(made.added_roots(), made.system_roots());
            }
            Some(roots) if !roots.extra.is_empty() => {
                provided = files_of(roots.extra, &roots.system)
            }
            _ => {}
        }
        Ok(Self {
            policy: policy.net.clone(),
            upstream,
            inspection: inspection.map(Arc::new),
            has_own_roots: !provided.is_empty(),
            provided,
            token: None,
            lacking: lacking.collect(),
            has_named_lacking: AtomicBool::new(false),
        })
    }

    /// Variables for every command in the jail.
    pub fn variables(&self) -> Env {
        let mut env = Env::new();
        for credential in self.inspection.iter().flat_map(|it| it.credentials()) {
            for name in credential.secret.aliases.iter().chain([&credential.secret.name]) {
                env.insert(name.clone(), credential.placeholder().into());
            }
        }
        let trust = TRUST_VARIABLES.into_iter().filter(|_| self.has_own_roots);
        env.extend(trust.map(|(name, file)| (name.into(), format!("{PROVIDED}/{file}"))));
        env
    }

    pub fn egress(&self, record: impl Fn(Record) + Send + Sync + 'static) -> Egress {
        Egress {
            upstream: self.upstream.clone(),
            token: self.token.clone(),
            inspection: self.inspection.clone(),
            ..Egress::new(self.policy.clone(), record)
        }
    }

    /// What may explain a command that failed. It is given once, as most failures have other causes.
    pub fn take_lacking_secrets(&self) -> Vec<Denial> {
        let was_named = self.has_named_lacking.swap(true, Ordering::Relaxed);
        if was_named { Vec::new() } else { self.lacking.clone() }
    }

    /// Whether the jail should be built anew, for a fresh certificate.
    pub fn is_expiring(&self) -> bool {
        self.inspection.as_ref().is_some_and(|inspection| inspection.is_expiring())
    }
}

/// From roots as PEM.
fn files_of(added: String, system: &str) -> Vec<(PathBuf, String)> {
    let files = [(ALL_ROOTS, format!("{added}{system}")), (ADDED_ROOTS, added)];
    files.map(|(name, text)| (Path::new(PROVIDED).join(name), text)).into()
}

fn users_roots(machine: &Machine) -> Vec<PathBuf> {
    let files = TRUST_VARIABLES.iter().filter_map(|(name, _)| machine.var(name)).map(PathBuf::from);
    files.chain(machine.path_list("SSL_CERT_DIR")).collect()
}
