//! Deprecated. This is no module of the crate: the first release's fuzz target includes it by path.

#[path = "../linux/dns/wire.rs"]
mod wire;

pub use wire::*;
