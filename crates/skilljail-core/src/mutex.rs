//! Locks that outlast a panic, so that one failed thread cannot keep a jail from being stopped.

use std::sync::{Mutex, MutexGuard, PoisonError};

#[allow(deprecated)]
pub use crate::compat::policy::held;

pub fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
