//! Filters for the file names that belong to a sensitive class in any directory, such as `.env`.

use std::collections::BTreeSet;

use skilljail_core::classes::{ClassSpec, REGISTRY, TEMPLATES};
use skilljail_core::client::names::{CONFIG_DIR, WORKTREES_DIR};
use skilljail_core::packages::PACKAGE_DIRS;
use skilljail_core::path::{CanonicalPath, FoldedPath};
use skilljail_core::policy::FsPolicy;

use super::alternation;
use super::regexes::{self, AND_BELOW, Case, MAX_START_BYTES, name, one_of};
use super::sbpl::{Filter, NEVER, all, any, regex, subpath};

/// Matches the host paths that are in this class by name.
pub fn on_host(spec: &ClassSpec, files: &FsPolicy) -> Filter {
    // A name above the workspace does not classify what is inside it. So a workspace whose own path
    // has a class's name, or a package directory, gets a regex that starts at its root.
    let needs_own_regex = |root: &&CanonicalPath| {
        let is_outermost =
            files.workspace().iter().all(|other| other == *root || !root.is_within(other));
        is_outermost
            && (spec.is_named_in(&FoldedPath::new(root), 0)
                || root.iter().any(|part| PACKAGE_DIRS.iter().any(|directory| part == *directory)))
    };
    let roots: Vec<_> = files.workspace().iter().filter(needs_own_regex).collect();
    let paths = roots.iter().map(|root| regexes::of_path(root, Case::Exact));
    let starts = alternation::pack(paths, MAX_START_BYTES);
    let inside = starts.iter().map(|start| named(spec, &format!("^{start}(/.*)?")));
    any(inside.chain([all([named(spec, ""), !any(roots.iter().map(subpath))])]))
}

/// Matches the names of secrets, in any directory.
pub fn of_secrets() -> Filter {
    let secret = REGISTRY.iter().filter(|spec| spec.read_is_sensitive);
    any(secret.map(|spec| named(spec, "")))
}

/// Matches the parent directories in protected names, such as `.github`, and the client's
/// worktrees.
pub fn parent_directories() -> Filter {
    let names = REGISTRY.iter().flat_map(|spec| spec.names).map(|it| it.trim_end_matches('/'));
    let starts = names.flat_map(|name| name.match_indices('/').map(|(end, _)| &name[..end]));
    let worktree = format!("{WORKTREES_DIR}/*");
    let starts: BTreeSet<_> = starts.chain([worktree.as_str()]).collect();
    one_of("/", starts.into_iter().map(|start| name(start, Case::Insensitive)), "$")
}

/// Matches a class's names below whatever the regex `start` matches.
fn named(spec: &ClassSpec, start: &str) -> Filter {
    let slash = format!("{start}/");
    let folded = |pattern: &str| name(pattern, Case::Insensitive);
    let files = spec.names.iter().filter(|name| !name.ends_with('/'));
    let templates = one_of("/", TEMPLATES.map(|template| name(template, Case::Exact)), "$");
    let files = all([one_of(&slash, files.copied().map(folded), "$"), !templates]);

    let directories = spec.names.iter().filter_map(|name| name.strip_suffix('/'));
    // The client's directory is protected except for its `worktrees`, which are ordinary checkouts.
    let (clients, directories): (Vec<_>, Vec<_>) =
        directories.partition(|name| *name == CONFIG_DIR);
    let directories = || directories.iter().copied().map(folded);
    let in_client = |rest: String| match clients.first() {
        Some(directory) => regex(format!("{slash}{}{rest}", folded(directory))),
        None => NEVER,
    };
    let no_worktree = regexes::other_than("worktrees");
    let anywhere = any([
        files,
        one_of(&slash, directories(), AND_BELOW),
        in_client(format!("((/[^/]+)?$|/{no_worktree})")),
    ]);
    // Secrets stay denied inside `node_modules`: Seatbelt does not check the contents of a
    // directory that is moved there.
    if spec.read_is_sensitive {
        return anywhere;
    }
    // Other classes are allowed in package directories, or packages could not be unpacked. The
    // sweep after the command renames the files there that an agent would load.
    let package = format!("({})/", PACKAGE_DIRS.join("|"));
    any([
        all([anywhere, !regex(format!("{slash}{package}"))]),
        one_of(&slash, directories(), &format!("/(.*/)?{package}")),
        in_client(format!("/({no_worktree}.*)?{package}")),
    ])
}
