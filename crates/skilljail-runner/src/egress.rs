//! A jail's way to the network: its proxy, and what the jail needs in order to use that, namely
//! placeholders for its secrets and the root certificates by which it trusts the proxy.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use skilljail_core::denial::Denial;
use skilljail_core::dotenv;
use skilljail_core::host_env::{Env, HostEnv};
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::net::{HostRule, NetPolicy};
use skilljail_core::policy::Policy;
use skilljail_core::policy::system::PROVIDED;
use skilljail_jail::Listeners;
use skilljail_proxy::{Credential, Inspection, ProxyConfig, Roots, Token, Upstream};
use skilljail_store::config::Config;

use crate::auditor::{Auditor, ProxyAudit};
use crate::lazy_proxy::LazyProxy;
use crate::secret_source::SecretSource;

/// The system's root certificates, with the added ones.
const ALL_ROOTS: &str = "roots.pem";
/// The proxy's own root certificate and the user's, for programs that add to their built-in ones.
const ADDED_ROOTS: &str = "added-roots.pem";

/// The environment variables by which programs find root certificates, and the file that each gets
/// in the jail. The proxy trusts the files that the user's own values name.
const TRUST_VARIABLES: [(&str, &str); 11] = [
    ("SSL_CERT_FILE", ALL_ROOTS), // OpenSSL, Python, Go, Ruby, uv
    ("CURL_CA_BUNDLE", ALL_ROOTS),
    ("GIT_SSL_CAINFO", ALL_ROOTS),
    ("REQUESTS_CA_BUNDLE", ALL_ROOTS),
    ("PIP_CERT", ALL_ROOTS),
    ("CARGO_HTTP_CAINFO", ALL_ROOTS),
    ("AWS_CA_BUNDLE", ALL_ROOTS),
    ("HTTPLIB2_CA_CERTS", ALL_ROOTS),
    ("NIX_SSL_CERT_FILE", ALL_ROOTS), // Programs that Nix has built prefer it to SSL_CERT_FILE.
    ("NODE_EXTRA_CA_CERTS", ADDED_ROOTS),
    ("DENO_CERT", ADDED_ROOTS),
];

pub struct Egress {
    policy: NetPolicy,
    upstream: Upstream,
    /// Set if the proxy terminates TLS, to inject a secret or to check a method or a path.
    inspection: Option<Arc<Inspection>>,
    root_files: Vec<(PathBuf, String)>,
    placeholders: Env,
    missing_secrets: Mutex<Vec<Denial>>,
}

struct Secrets {
    /// Those that have a source.
    credentials: Vec<Credential>,
    /// The environment variables that hold their placeholders.
    placeholders: Env,
    /// A denial for each set of hosts that is left with no secret.
    missing: Vec<Denial>,
}

impl Egress {
    /// Starts no thread and no program, so the jail can be forked afterwards.
    pub fn prepare(
        host: &HostEnv,
        config: &Config,
        policy: &Policy,
        has_own_loopback: bool,
    ) -> Result<Self> {
        let rules = policy.net.rules();
        // A jail with no network is not failed by a malformed `HTTPS_PROXY`.
        let upstream = Upstream::from_env(|name| {
            host.var(name).filter(|_| !rules.is_empty()).map(String::from)
        })?;
        let Secrets { credentials, placeholders, missing } =
            secrets(host, config, policy, has_own_loopback)?;

        let users_roots = users_root_paths(host);
        let (mut inspection, mut root_files) = (None, Vec::new());
        if !credentials.is_empty() || rules.iter().any(HostRule::is_narrowed) {
            let new = Inspection::new(Roots::read(&users_roots), credentials)
                .context("cannot make the jail's certificate")?;
            root_files = pem_files(new.added_roots(), new.system_roots());
            inspection = Some(Arc::new(new));
        } else if !rules.is_empty() && !users_roots.is_empty() {
            // The jail cannot see the user's files, and a company's proxy may need their roots.
            let roots = Roots::read(&users_roots);
            if !roots.extra.is_empty() {
                root_files = pem_files(roots.extra, &roots.system);
            }
        }
        Ok(Self {
            policy: policy.net.clone(),
            upstream,
            inspection,
            root_files,
            placeholders,
            missing_secrets: Mutex::new(missing),
        })
    }

    /// The files of root certificates to create in the jail, by path and content.
    pub fn root_files(&self) -> &[(PathBuf, String)] {
        &self.root_files
    }

    /// The environment variables that every command in the jail gets.
    pub fn variables(&self) -> Env {
        let mut env = self.placeholders.clone();
        let trust = TRUST_VARIABLES.into_iter().filter(|_| !self.root_files.is_empty());
        env.extend(trust.map(|(name, file)| (name.into(), format!("{PROVIDED}/{file}"))));
        env
    }

    /// The jail's proxy. It has no thread until the jail first connects.
    pub fn proxy(
        &self,
        listeners: Listeners,
        password: Option<&str>,
        auditor: Arc<Auditor>,
    ) -> LazyProxy {
        let config = ProxyConfig {
            upstream: self.upstream.clone(),
            token: password.map(|password| Token::with_password(password.into())),
            inspection: self.inspection.clone(),
            ..ProxyConfig::new(self.policy.clone(), ProxyAudit(auditor))
        };
        LazyProxy::new(listeners, config)
    }

    /// The secrets that have no value, which may explain a failed command. They are returned only
    /// once, since most failures have other causes.
    pub fn take_missing_secrets(&self) -> Vec<Denial> {
        std::mem::take(&mut lock_ignoring_poison(&self.missing_secrets))
    }

    /// Whether the proxy's root certificate is about to expire, so that a new jail is needed.
    pub fn is_expiring(&self) -> bool {
        self.inspection.as_ref().is_some_and(|inspection| inspection.is_expiring())
    }
}

fn secrets(
    host: &HostEnv,
    config: &Config,
    policy: &Policy,
    has_own_loopback: bool,
) -> Result<Secrets> {
    let (mut credentials, mut placeholders, mut missing) = (Vec::new(), Env::new(), Vec::new());
    for secret in &policy.secrets {
        let Some(source) = SecretSource::find(host, config, policy, &secret.name)? else {
            missing.push(secret);
            continue;
        };
        let is_variable = !matches!(source, SecretSource::Dotenv { .. });
        let read = move || source.read().map_err(|error| error.to_string());
        let mut credential = Credential::new(secret.clone(), read)?;
        if dotenv::real_value(&policy.files, &secret.name).is_some() {
            credential.set_placeholder(dotenv::placeholder(&secret.name));
        }
        // A value in a dotenv file is not in the environment outside the jail either.
        for name in secret.aliases.iter().chain(is_variable.then_some(&secret.name)) {
            placeholders.insert(name.clone(), credential.placeholder().into());
        }
        // If the jail can listen on the loopback port that a secret goes to, plain HTTP would hand
        // the secret to the jail.
        credential.needs_tls =
            !has_own_loopback || policy.listen.iter().any(|ports| secret.is_for_loopback_in(ports));
        credentials.push(credential);
    }
    missing.retain(|secret| credentials.iter().all(|other| other.secret.hosts != secret.hosts));
    missing.dedup_by_key(|secret| &secret.hosts);
    let denials = missing.iter().map(|secret| {
        let hint = SecretSource::hint_for_missing(host, &secret.name);
        Denial::new(format!("use the secret {}", secret.name), hint, None)
    });
    Ok(Secrets { missing: denials.collect(), credentials, placeholders })
}

fn pem_files(added: String, system: &str) -> Vec<(PathBuf, String)> {
    let files = [(ALL_ROOTS, format!("{added}{system}")), (ADDED_ROOTS, added)];
    files.map(|(name, text)| (Path::new(PROVIDED).join(name), text)).into()
}

/// The files and directories of root certificates that the user's environment names.
fn users_root_paths(host: &HostEnv) -> Vec<PathBuf> {
    let files = TRUST_VARIABLES.iter().filter_map(|(name, _)| host.var(name)).map(PathBuf::from);
    files.chain(host.path_list("SSL_CERT_DIR")).collect()
}
