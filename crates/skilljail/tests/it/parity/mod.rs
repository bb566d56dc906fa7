//! Real tools, run with and without a jail. A jailed command gives the same result as outside, or
//! says why it does not.

mod compare;
mod cpython;
mod tools;
