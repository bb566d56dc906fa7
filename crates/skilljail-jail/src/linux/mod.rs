//! The Linux mechanisms, one to a file. The backends put them in order.

mod dns;
pub mod forward;
pub mod init;
pub mod landlock;
pub mod monitor;
pub mod namespaces;
pub mod network;
pub mod privileges;
pub mod proc_mounter;
pub mod process_tree;
pub mod rootfs;
pub mod seccomp;
mod services;
pub mod skeleton;
pub mod tmp_symlinks;
mod tracer;
