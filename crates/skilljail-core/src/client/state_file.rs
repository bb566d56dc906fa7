//! Reads the client's [state files](super::paths::state_files), which hold the signed-in account and
//! the user's MCP servers.

use std::path::Path;

use serde_json::Value;

use crate::input::{decode, read_bytes};

/// The client keeps some history of every project there, so the file can be far larger than settings.
const MAX_BYTES: u64 = 64 << 20;

/// `None` if `file` is missing, or is not JSON.
pub fn read(file: &Path) -> Option<Value> {
    serde_json::from_str(&decode(&read_bytes(file, MAX_BYTES).ok()?)).ok()
}

/// The MCP servers in a state file: first those for every project, then those for one project,
/// with its path.
pub fn servers(json: &Value) -> impl Iterator<Item = (Option<&str>, &Value)> {
    let projects = json["projects"].as_object().into_iter().flatten();
    let of_projects = projects.map(|(project, own)| (Some(&**project), &own["mcpServers"]));
    [(None, &json["mcpServers"])].into_iter().chain(of_projects)
}
