//! The test harness: a scratch [`World`], a loopback [`Server`], and a [`Client`]
//! that runs [`offline`] against a scripted model.

mod browser;
mod client;
mod http;
mod install;
mod messages;
mod model;
mod offline;
mod process;
mod script;
mod server;
mod session;
mod stage;
mod step;
mod stream;
mod terminal;
mod wait;
mod world;

pub use browser::report_of_page;
pub use client::{AWAIT_RELOAD, AWAIT_REPLY, Client};
pub use install::client as client_executable;
pub use offline::{as_administrator, offline, offline_with_oldest_client};
pub use process::{Ran, run};
pub use server::{MARKER, Server};
pub use session::Session;
pub use stage::{binary, link, repo};
pub use step::{Step, bash, computed, say, skill, together, tool};
pub use wait::{assert_stopped, until, until_within};
pub use world::{CANARY, World};
