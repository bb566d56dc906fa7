//! Works out which programs a jail may execute, and which files they need in order to run.
//!
//! This only reads files. It never runs a program, least of all one from the workspace.

mod allowlist;
mod bundles;
mod git;
mod header;
mod installed;
mod resolver;
mod shims;
mod toolchains;
mod xcode;

pub(crate) use allowlist::{ExecRequest, ResolvedExec, reject_privileged};
pub use allowlist::{Programs, is_privileged, is_program};
pub use header::interpreter;
use resolver::Resolver;
pub(crate) use xcode::developer_dir;

use crate::path::CanonicalPath;
use crate::scope::Scope;

/// Resolves `request` on this host. The skill may have written the `untrusted` directories,
/// so neither a symlink nor a program's header there can grant access to anything private.
pub(crate) fn resolve(
    scope: Scope,
    request: &ExecRequest,
    untrusted: &[CanonicalPath],
) -> ResolvedExec {
    let mut resolver = Resolver::new(scope, request, untrusted);
    resolver.find_install_dirs();
    if request.installed {
        resolver.add_everything_installed();
    } else {
        resolver.add_named();
    }
    resolver.finish()
}
