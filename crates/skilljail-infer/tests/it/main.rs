//! Inference seen from outside: small inert skills go in, and drafts come out. Nothing is run.

#![forbid(unsafe_code)]

mod assessment;
mod fixture;
mod flags;
mod limits;
mod manifest;
mod markdown;
mod scripts;
mod shell;
