//! The cryptography that both sides of a terminated tunnel use.

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};

/// The proxy decrypts and encrypts every byte on one thread, so it prefers the fastest cipher
/// suite.
pub(super) fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is the small build")]
    let mut provider = ring::default_provider();
    let fastest = ring::cipher_suite::TLS13_AES_128_GCM_SHA256;
    provider.cipher_suites.sort_by_key(|suite| *suite != fastest);
    Arc::new(provider)
}
