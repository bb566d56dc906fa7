//! The client's own sandbox. It forbids the namespaces that a jail needs, so the two cannot be combined.

use crate::host_env::HostEnv;

/// The cause and the fix, for the user.
pub const CONFLICT: &str = "Claude Code's own sandbox is on, and no jail can start inside it, so skills run no commands. Set \"sandbox\": {\"enabled\": false} in Claude Code's settings, or use /sandbox.";

/// Whether this process runs in that sandbox.
pub fn is_inside(host: &HostEnv) -> bool {
    host.var("SANDBOX_RUNTIME").is_some()
}
