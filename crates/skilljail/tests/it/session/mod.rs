//! A whole session in the real client: every way in, every tool, lifetime, approval and failure.

mod activation;
mod approval;
mod composition;
mod concurrency;
mod control_runs;
mod failure;
mod faults;
mod interactive;
mod lifetime;
mod loading;
mod requests;
pub mod rig;
mod schedules;
pub mod script;
mod states;
mod tickets;
mod tools;
mod workspace;
