//! The proxy as a jail sees it. Names resolve through a fake, and every dial ends at a loopback
//! server that the test started.

mod authentication;
mod chaining;
mod fronting;
mod limits;
mod plain;
mod refusals;
mod requests;
mod rig;
mod secrets;
mod tunnels;
mod wire;
