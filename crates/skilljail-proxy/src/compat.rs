//! Deprecated names from release 0.1.0, kept so that programs written against it still compile.

#![allow(deprecated)]

use std::io;
use std::sync::Arc;

use skilljail_core::net::NetPolicy;

#[deprecated(note = "use `Inbound`")]
pub use crate::Inbound as Entrance;
use crate::{
    AuditSink, Inspection, Limits, Network, ProxyConfig, RequestRecord, SystemNetwork, Token,
    Upstream,
};

#[deprecated(note = "use `RequestRecord`")]
pub type Record = RequestRecord;

#[deprecated(note = "use `ProxyConfig`, whose `AuditSink` can report a failed write")]
pub struct Egress {
    pub policy: NetPolicy,
    pub upstream: Upstream,
    pub record: Box<dyn Fn(Record) + Send + Sync>,
    pub token: Option<Token>,
    pub inspection: Option<Arc<Inspection>>,
}

impl Egress {
    pub fn new(policy: NetPolicy, record: impl Fn(Record) + Send + Sync + 'static) -> Egress {
        let record = Box::new(record);
        Egress { policy, upstream: Upstream::default(), record, token: None, inspection: None }
    }
}

/// The callback of an [`Egress`], which has no way to report a failure.
struct InfallibleSink(Box<dyn Fn(Record) + Send + Sync>);

impl AuditSink for InfallibleSink {
    fn check_writable(&self) -> io::Result<()> {
        Ok(())
    }

    fn record(&self, record: RequestRecord) -> io::Result<()> {
        (self.0)(record);
        Ok(())
    }
}

#[deprecated(note = "use `run`")]
pub fn serve(entrances: Vec<Entrance>, egress: Egress) -> io::Result<()> {
    serve_with(entrances, egress, SystemNetwork, Limits::default())
}

#[deprecated(note = "use `run`, and set `network` and `limits` in the `ProxyConfig`")]
pub fn serve_with(
    entrances: Vec<Entrance>,
    egress: Egress,
    network: impl Network + 'static,
    limits: Limits,
) -> io::Result<()> {
    let Egress { policy, upstream, record, token, inspection } = egress;
    let (audit, network) = (Box::new(InfallibleSink(record)), Box::new(network));
    let config = ProxyConfig { policy, upstream, audit, token, inspection, network, limits };
    crate::run(entrances, config)
}
