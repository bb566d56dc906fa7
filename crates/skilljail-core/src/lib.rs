//! What a skill is allowed.

#![forbid(unsafe_code)]
