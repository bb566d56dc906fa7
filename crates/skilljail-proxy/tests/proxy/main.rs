//! The proxy as a jail sees it. Names resolve through a fake, and every dial ends at a loopback
//! server that the test started.

mod audit;
mod authentication;
mod compat;
mod debug_log;
mod domain_fronting;
mod harness;
mod limits;
mod methods_and_paths;
mod peer;
mod plain;
mod refusals;
mod secrets;
mod tunnels;
mod upstream;
