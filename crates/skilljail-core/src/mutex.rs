//! Locks that outlast a panic, so that one failed thread cannot keep a jail from being stopped.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub fn held<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
