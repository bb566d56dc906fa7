//! Deprecated: use `sniff.rs`. This file is not a module of the crate. The fuzz target of release
//! 0.1.0 includes it by path, and supplies its own `failure` and `onward` modules.

#[path = "sniff.rs"]
mod sniff;

pub(crate) use sniff::Protocol as Opening;

pub(crate) async fn classify(
    client: &mut impl crate::onward::Duplex,
    seen: &mut Vec<u8>,
) -> Result<Opening, crate::failure::Failure> {
    let protocol = sniff::classify(client, seen).await;
    protocol.map_err(|_| crate::failure::Failure::malformed("its first bytes cannot be read"))
}
