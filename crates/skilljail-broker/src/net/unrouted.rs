//! Notices UDP for other machines, in a jail with a network namespace.
//!
//! No `sendto` is brokered, but the kernel counts the packets for which the namespace has no route.
//! A TCP `connect` to another machine never gets that far.

use std::fs::read_to_string;

use crate::procfs::PROC_ROOT;

#[derive(Default)]
pub struct UnroutedPackets(u64);

impl UnroutedPackets {
    /// Whether a packet has had no route since the last call.
    pub fn take(&mut self) -> bool {
        let table =
            |name| read_to_string(format!("{PROC_ROOT}/self/net/{name}")).unwrap_or_default();
        let count =
            ipv4_count(&table("snmp")).unwrap_or(0) + ipv6_count(&table("snmp6")).unwrap_or(0);
        std::mem::replace(&mut self.0, count) < count
    }
}

/// The table starts with a line of names and a line of values.
fn ipv4_count(table: &str) -> Option<u64> {
    let mut lines = table.lines().map(str::split_whitespace);
    lines.next()?.zip(lines.next()?).find(|(name, _)| *name == "OutNoRoutes")?.1.parse().ok()
}

fn ipv6_count(table: &str) -> Option<u64> {
    table.lines().find_map(|line| line.strip_prefix("Ip6OutNoRoutes"))?.trim().parse().ok()
}
