//! One secret of a jail: the placeholder that the jail sees, and the value, fetched on first use.

use std::io;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::net::Secret;

use super::encodings::Encodings;
use crate::failure::SecretError;

pub const MAX_SECRET_BYTES: usize = 8 * 1024;

/// How long a failed fetch is remembered. A source may prompt the user, so a client that retries
/// must not run it each time.
const RETRY_DELAY: Duration = Duration::from_secs(30);

/// Returns a secret's value, or the reason why it cannot. It may block.
type SecretSource = Box<dyn Fn() -> Result<String, String> + Send + Sync>;

pub struct Credential {
    pub secret: Secret,
    /// Forbids sending the value over plain HTTP to loopback. Set this if the jail could itself
    /// listen on the secret's port, and so receive the value.
    pub needs_tls: bool,
    placeholder: String,
    source: SecretSource,
    value: OnceLock<SecretValue>,
    last_failure: Mutex<Option<(Instant, SecretError)>>,
}

pub(super) struct SecretValue {
    pub text: String,
    pub encodings: Arc<Encodings>,
}

impl Credential {
    /// `source` is first called when a request goes to one of the secret's hosts.
    pub fn new(
        secret: Secret,
        source: impl Fn() -> Result<String, String> + Send + Sync + 'static,
    ) -> io::Result<Credential> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Credential {
            secret,
            needs_tls: false,
            // Word characters only, which is all that some tools accept in a token.
            placeholder: format!("skilljail_{}", hex::encode(random)),
            source: Box::new(source),
            value: OnceLock::new(),
            last_failure: Mutex::default(),
        })
    }

    /// Replaces the random placeholder with one that the jail already has from elsewhere.
    pub fn set_placeholder(&mut self, placeholder: String) {
        self.placeholder = placeholder;
    }

    /// The text that the jail has in place of the value.
    pub fn placeholder(&self) -> &str {
        &self.placeholder
    }

    pub(super) async fn value(self: &Arc<Self>) -> Result<&SecretValue, SecretError> {
        if self.value.get().is_none() {
            let this = Arc::clone(self);
            let fetching = tokio::task::spawn_blocking(move || this.fetch());
            fetching.await.map_err(|_| SecretError::SourcePanicked)??;
        }
        self.value.get().ok_or(SecretError::SourcePanicked)
    }

    fn fetch(&self) -> Result<(), SecretError> {
        // The mutex stays locked throughout, so that concurrent requests call the source once.
        let mut last_failure = lock_ignoring_poison(&self.last_failure);
        match &*last_failure {
            _ if self.value.get().is_some() => return Ok(()),
            Some((when, error)) if when.elapsed() < RETRY_DELAY => return Err(error.clone()),
            _ => {}
        }
        let value = (self.source)()
            .map_err(SecretError::Source)
            .and_then(|text| SecretValue::new(text.trim()))
            .inspect_err(|error| *last_failure = Some((Instant::now(), error.clone())))?;
        self.value.get_or_init(|| value);
        Ok(())
    }
}

impl SecretValue {
    fn new(text: &str) -> Result<SecretValue, SecretError> {
        let is_printable = text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        if text.is_empty() || text.len() > MAX_SECRET_BYTES || !is_printable {
            return Err(SecretError::InvalidValue);
        }
        Ok(SecretValue { text: text.into(), encodings: Arc::new(Encodings::of(text)) })
    }
}
