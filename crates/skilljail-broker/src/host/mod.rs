//! What the broker does in place of the namespaces that a jail lacks.

pub mod emulation;
pub mod process_guard;
mod tmp_symlinks;
pub mod view;
