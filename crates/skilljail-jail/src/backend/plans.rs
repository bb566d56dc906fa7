//! How each backend adapts the plan. These run on any system, so that `compile` can show them all.

use std::net::Ipv4Addr;

use skilljail_broker::protocol::Port;
use skilljail_core::host_env::HostEnv;
use skilljail_core::policy::Policy;

use crate::error::JailError;
use crate::plan::{Masking, Plan, Storage, WritableMounts};
use crate::seatbelt::{key_sockets, short_paths};

type Planned = Result<Plan, JailError>;

pub fn native(policy: &Policy, host: &HostEnv, storage: Storage, has_broker: bool) -> Planned {
    if has_broker {
        return Ok(Plan::new(policy, host, &storage, WritableMounts::All));
    }
    let mut plan = Plan::new(policy, host, &storage, WritableMounts::ExactPaths);
    plan.mask_protected(policy, Masking::Anything)?;
    Ok(plan)
}

/// For bwrap, runc and crun.
pub fn container(policy: &Policy, host: &HostEnv, storage: Storage, has_broker: bool) -> Planned {
    let mut plan = native(policy, host, storage, has_broker)?;
    plan.replace_tmpfs_with_scratch();
    plan.use_dns_over_tcp();
    Ok(plan)
}

/// gVisor has no seccomp listener, and runsc must open whatever it mounts over.
pub fn gvisor(policy: &Policy, host: &HostEnv, storage: Storage, _: bool) -> Planned {
    let mut plan = Plan::new(policy, host, &storage, WritableMounts::ExactPaths);
    plan.mask_protected(policy, Masking::Openable)?;
    plan.replace_tmpfs_with_scratch();
    plan.use_dns_over_tcp();
    Ok(plan)
}

/// Nothing is mounted. The plan's mounts say what the broker and Landlock let the jail see.
pub fn landlock(policy: &Policy, host: &HostEnv, storage: Storage, has_broker: bool) -> Planned {
    let storage = Storage { skill_copy: None, ..storage };
    // Landlock alone cannot protect a name inside a writable directory.
    let writable = if has_broker { WritableMounts::All } else { WritableMounts::None };
    let mut plan = Plan::new(policy, host, &storage, writable);
    if !has_broker {
        plan.mask_protected(policy, Masking::Anything)?;
    }
    plan.relocate_private_dirs(&storage);
    plan.use_dns_over_tcp();
    Ok(plan)
}

/// The profile is compiled from the plan's rules, and not from its mounts.
pub fn seatbelt(policy: &Policy, host: &HostEnv, storage: Storage, _: bool) -> Planned {
    let storage = Storage { skill_copy: None, ..storage };
    let mut plan = Plan::new(policy, host, &storage, WritableMounts::None);
    plan.relocate_private_dirs(&storage);
    // The host's loopback is the jail's, so the proxy takes any free port and nothing is forwarded.
    plan.ports = vec![Port { address: (Ipv4Addr::LOCALHOST, 0).into(), forwards_to: None }];
    plan.key_sockets = key_sockets::possible(policy);
    let links = plan.private_dirs.iter().flat_map(|dirs| short_paths::links_for(&host.state, dirs));
    plan.short_links = links.collect();
    Ok(plan)
}
