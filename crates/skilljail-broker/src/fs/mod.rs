//! The syscalls on files. Each resolves its paths, asks [`AccessControl`], and then acts.

mod access;
mod access_check;
mod attributes;
mod calls;
mod entries;
mod inert;
mod ipc_files;
mod link;
mod memfd;
mod open;
mod pins;
mod protected;
mod rename;
mod stand_in;
mod stat;
mod symlink_target;

pub use access::AccessControl;
pub use calls::FileCalls;
pub use stat::answer_lookup;
