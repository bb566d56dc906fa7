//! The proxy as a jail sees it. Names resolve through a fake, and every dial ends at a loopback
//! server that the test started.

mod chaining;
mod limits;
mod plain;
mod refusals;
mod rig;
mod tunnels;
mod wire;
