//! The same work, run with and without a jail, must come out the same.

mod cpython;
