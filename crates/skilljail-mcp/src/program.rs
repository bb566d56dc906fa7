//! `file-tools PROJECT`: the MCP server that `skilljail mcp` starts inside a jail.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;

use crate::{project, server, stdio};

/// The first argument with which `skilljail` is this server.
pub const PROGRAM: &str = "file-tools";

/// The longest MCP message: a file of the largest size, with room for JSON's escapes.
const MAX_MESSAGE_BYTES: usize = 32 << 20;

pub fn main() -> ExitCode {
    run(std::env::args_os().nth(1))
}

pub fn run(project: Option<OsString>) -> ExitCode {
    serve(project)
        .inspect_err(|error| eprintln!("{error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn serve(root: Option<OsString>) -> Result<()> {
    let root = root.filter(|_| std::env::var_os("SKILLJAIL_SKILL").is_some());
    let project =
        project::Project::open(root.context("start this with `skilljail mcp --skill SKILL`")?)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let (input, start_reading) = stdio::Input::prepare()?;
    // Other systems have no seccomp, and rely on the jail's policy: one program, and no network.
    #[cfg(target_os = "linux")]
    crate::seccomp::confine()?;
    start_reading();

    let transport =
        AsyncRwTransport::new_server(input, stdio::Output).with_max_line_length(MAX_MESSAGE_BYTES);
    runtime.block_on(async {
        match server::Server::new(project).serve(transport).await {
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            service => Ok(service
                .context("the client did not begin as MCP does")?
                .waiting()
                .await
                .map(drop)?),
        }
    })
}
