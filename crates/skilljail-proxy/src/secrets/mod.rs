//! Secrets that a jail uses and never sees: put into its requests, and masked in the responses.

mod inject;
mod mask;
mod scrub;
mod spelling;

use std::io;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use hyper::HeaderMap;
use hyper::header::{ACCEPT_ENCODING, HeaderValue, IF_RANGE, RANGE};
use skilljail_core::mutex::held;
use skilljail_core::net::Secret;

pub(crate) use mask::Masker;
pub(crate) use scrub::scrub;

use crate::failure::Failure;

pub const MAX_SECRET_BYTES: usize = 8 * 1024;

/// A source may prompt the user, so a jail that retries must not set it off each time.
const RETRY_DELAY: Duration = Duration::from_secs(30);

/// Gets a secret's value, or says why it cannot. It may block.
type Source = Box<dyn Fn() -> Result<String, String> + Send + Sync>;

pub struct Credential {
    pub secret: Secret,
    /// Set where the jail could itself listen at the secret's loopback port, and so be sent it.
    pub needs_tls: bool,
    placeholder: String,
    source: Source,
    known: OnceLock<Known>,
    last_failure: Mutex<Option<(Instant, String)>>,
}

/// Who can read a request on its way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    VerifiedServer,
    LoopbackListener,
    Anybody,
}

struct Known {
    value: String,
    spellings: Arc<spelling::Spellings>,
}

impl Credential {
    /// `source` is first asked when a request goes to one of the secret's hosts.
    pub fn new(
        secret: Secret,
        source: impl Fn() -> Result<String, String> + Send + Sync + 'static,
    ) -> io::Result<Credential> {
        Ok(Credential {
            secret,
            needs_tls: false,
            // Word characters only, which is all that some tools accept in a token.
            placeholder: format!("skilljail_{}", crate::random_hex()?),
            source: Box::new(source),
            known: OnceLock::new(),
            last_failure: Mutex::default(),
        })
    }

    /// What the jail has in place of the value.
    pub fn placeholder(&self) -> &str {
        &self.placeholder
    }

    async fn known(self: &Arc<Self>) -> Result<&Known, String> {
        if self.known.get().is_none() {
            let this = Arc::clone(self);
            let fetching = tokio::task::spawn_blocking(move || this.fetch());
            fetching.await.map_err(|_| "its source failed")??;
        }
        self.known.get().ok_or_else(|| "its source failed".into())
    }

    fn fetch(&self) -> Result<(), String> {
        // Held throughout, so that requests which arrive together ask once.
        let mut last_failure = held(&self.last_failure);
        match &*last_failure {
            _ if self.known.get().is_some() => return Ok(()),
            Some((when, problem)) if when.elapsed() < RETRY_DELAY => return Err(problem.clone()),
            _ => {}
        }
        let known = (self.source)().and_then(|value| Known::new(value.trim()));
        let known =
            known.inspect_err(|problem| *last_failure = Some((Instant::now(), problem.clone())))?;
        self.known.get_or_init(|| known);
        Ok(())
    }
}

impl Known {
    fn new(value: &str) -> Result<Known, String> {
        let is_printable = value.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        if value.is_empty() || value.len() > MAX_SECRET_BYTES || !is_printable {
            return Err("its value must be one line of ASCII, of at most 8 KiB".into());
        }
        Ok(Known { value: value.into(), spellings: Arc::new(spelling::Spellings::of(value)) })
    }
}

/// Readies a request to a host of `credentials`, and returns the masker for its response.
///
/// That is needed with no placeholder in the request too: a server can recall an earlier one.
pub(crate) async fn apply(
    credentials: &[&Arc<Credential>],
    headers: &mut HeaderMap,
    audience: Audience,
) -> Result<Masker, Failure> {
    let mut spellings = Vec::new();
    for credential in credentials {
        let placeholder = credential.placeholder();
        let is_wanted = audience != Audience::Anybody && inject::holds(headers, placeholder);
        if is_wanted && credential.needs_tls && audience != Audience::VerifiedServer {
            let step = format!("the secret {} is not sent", credential.secret.name);
            return Err(Failure::withheld(
                &step,
                "this jail could itself listen on that port; use https",
            ));
        }
        match credential.known().await {
            Ok(known) => {
                spellings.push(Arc::clone(&known.spellings));
                if is_wanted {
                    inject::replace(headers, placeholder, &known.value);
                }
            }
            Err(problem) if is_wanted => {
                let step = format!("the secret {} is not to be had", credential.secret.name);
                return Err(Failure::withheld(&step, problem));
            }
            Err(_) => {}
        }
    }
    // An echo that was fetched a few bytes at a time would not be recognised.
    headers.remove(RANGE);
    headers.remove(IF_RANGE);
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    Ok(Masker::new(spellings))
}
