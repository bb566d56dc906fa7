//! Secrets that a jail can use but never sees. The proxy replaces a placeholder in the jail's
//! requests with the real value, and masks that value in the responses.

mod credential;
mod encodings;
mod inject;
mod mask;
mod response;

use std::sync::Arc;

use hyper::HeaderMap;
use hyper::header::{ACCEPT_ENCODING, HeaderValue, IF_RANGE, RANGE};

pub use credential::{Credential, MAX_SECRET_BYTES};
pub(crate) use mask::Masker;
pub(crate) use response::mask_response;

use crate::failure::Withheld;

/// Who can read a request once the proxy has sent it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    /// TLS, with a verified certificate.
    VerifiedServer,
    /// Plain HTTP that stays on this machine.
    LoopbackListener,
    /// Plain HTTP over a network. No secret is injected.
    AnyoneOnPath,
}

/// Injects `credentials` into a request to one of their hosts, and returns the masker for its
/// response.
///
/// The response is masked even if the request held no placeholder, since a server can echo a secret
/// from an earlier request.
pub(crate) async fn prepare_request(
    credentials: &[&Arc<Credential>],
    headers: &mut HeaderMap,
    audience: Audience,
) -> Result<Masker, Withheld> {
    let mut encodings = Vec::new();
    for credential in credentials {
        let (name, placeholder) = (&credential.secret.name, credential.placeholder());
        let is_wanted =
            audience != Audience::AnyoneOnPath && inject::has_placeholder(headers, placeholder);
        if is_wanted && credential.needs_tls && audience != Audience::VerifiedServer {
            return Err(Withheld::SecretNeedsTls(name.clone()));
        }
        match credential.value().await {
            Ok(value) => {
                encodings.push(Arc::clone(&value.encodings));
                if is_wanted {
                    inject::replace(headers, placeholder, &value.text);
                }
            }
            Err(error) if is_wanted => {
                return Err(Withheld::SecretUnavailable(name.clone(), error));
            }
            Err(_) => {}
        }
    }
    // With range requests, a jail could fetch an echo in slices too short for the masker to match.
    headers.remove(RANGE);
    headers.remove(IF_RANGE);
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    Ok(Masker::new(encodings))
}
