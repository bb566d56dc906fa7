//! Which syscalls are brokered, and their decoding into a few requests with every argument copied.

mod decode;
mod request;
mod tables;

pub use decode::{Memory, decode};
pub use request::{Attribute, CHANGING_FLAGS, Lookup, NewEntry, PathArg, Request};
pub(crate) use request::{Read, Sharing};
pub use tables::{
    ALWAYS_BROKERED, ATTRIBUTE_CHANGES, CHECKOUT_FD, PID_TARGETED, SYS_FCHMODAT2, SYSTEM_V_IPC,
    XATTR_CHANGES, XATTR_READS,
};
