//! The supervisor's side of `skilljail mcp`.
//!
//! The file server runs in the jail, and parses all that the MCP client sends. Before each access it
//! asks the [`Gate`], which keeps the quotas and writes the audit log out of the server's reach.

mod gate;
mod path_filter;
mod quota;

pub use gate::{Gate, GateOptions};
pub use path_filter::PathFilter;
pub use quota::Quota;
