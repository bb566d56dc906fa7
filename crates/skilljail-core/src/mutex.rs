//! Locks a mutex even if it is poisoned, so that a panic in one thread cannot keep another from
//! stopping a jail. This matters in debug builds and for library users; a release aborts on a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

#[allow(deprecated)]
pub use crate::compat::policy::held;

pub fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
