//! The profile's file rules. In Seatbelt the last matching rule wins, so the grants come first, and
//! then the denials that are carved out of them.

use std::path::Path;

use skilljail_core::classes::{Class, REGISTRY};
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::system::PARTLY_READABLE;
use skilljail_core::policy::{Access, FsPolicy, FsRule, Refusal};
use skilljail_core::skill::UNHASHED;

use super::paths::{GrantRoots, denied_by_glob, granted_by};
use super::regexes::{self, AND_BELOW, Case, name, one_of};
use super::sbpl::{
    DIRECTORY, Filter, NEVER, Profile, ProfileError, REGULAR_FILE, all, any, literal, subpath,
};
use super::{class_names, git};

type Result = std::result::Result<(), ProfileError>;

/// A `deny` of one operation beats a later `allow` of its wildcard family, so both use these same
/// lists. `clonefile` counts as a read, and a hard link as a write, since it is a second name to
/// write by.
const READ: &str = "file-read* file-clone";
const WRITE: &str = "file-write* file-link";
const READ_WRITE: &str = "file-read* file-clone file-write* file-link";
const CREATE_OR_UNLINK: &str = "file-write-create file-write-unlink";

fn operations(access: Access) -> &'static str {
    if access == Access::Read { READ } else { WRITE }
}

/// The rules that grant `access` to host paths. Those for `/dev` and `/proc` are left out, since
/// they are meant for a Linux jail's private mounts.
fn on_host(files: &FsPolicy, access: Access) -> impl Iterator<Item = &FsRule> + Clone {
    let is_devices =
        |rule: &FsRule| ["/dev", "/proc"].iter().any(|mount| rule.path.base().starts_with(mount));
    files
        .rules()
        .iter()
        .filter(move |rule| rule.access >= access && !rule.private && !is_devices(rule))
}

fn private(files: &FsPolicy, access: Access) -> impl Iterator<Item = &FsRule> {
    files.rules().iter().filter(move |rule| rule.access >= access && rule.private)
}

/// Appends every file rule to `profile`. Their order matters.
pub fn write(profile: &mut Profile, files: &FsPolicy) -> Result {
    system(profile, files)?;
    profile.heading("What the manifest grants.");
    for access in [Access::Read, Access::Write] {
        profile.allow(
            operations(access),
            granted_by(on_host(files, access).filter(|rule| !rule.system))?,
        );
    }
    if matches!(files.decide(Access::Read, files.project()), Err(Refusal::NotGranted)) {
        profile.heading("Commands start in the project, and Apple's getcwd opens that directory.");
        profile.allow(READ, all([DIRECTORY, literal(files.project())]));
    }
    profile.heading("Missing parent directories of a writable path.");
    profile.allow(WRITE, missing_directories(files, false));
    for access in [Access::Read, Access::Write] {
        classes(profile, files, access)?;
    }
    let writable = GrantRoots::of(on_host(files, Access::Write));
    // The search for bare repositories is bounded. Started only from a wider grant, it might stop
    // before it reaches the project.
    let mut searched = writable.0.clone();
    searched.extend(
        Some(files.project()).filter(|it| writable.overlaps(it) && !writable.0.contains(it)),
    );
    let bare = git::bare_repository_paths(&searched);
    if !writable.0.is_empty() {
        profile.heading("Files that could make git run a program outside the jail.");
        let declaring =
            on_host(files, Access::Write).filter(|rule| rule.opens.contains(&Class::GitHooks));
        let control_files = any([
            git::control_files(files.git_directory()),
            writable.subtrees(bare.iter().map(AsRef::as_ref)),
        ]);
        profile.deny(WRITE, all([control_files, !granted_by(declaring)?]));
        references(profile, files);
    }
    deny_never_granted(profile, files);
    deny_listed_paths(profile, files, false);
    profile.heading(
        "Disks and terminals, which a grant of `/` would include, and host programs' FIFOs.",
    );
    profile.deny(READ_WRITE, any([subpath("/dev"), Filter::VnodeType("FIFO")]));

    profile.heading("The jail's private directories, which are inside SkillJail's state.");
    for access in [Access::Read, Access::Write] {
        profile.allow(operations(access), granted_by(private(files, access))?);
    }
    profile.allow(WRITE, missing_directories(files, true));
    deny_listed_paths(profile, files, true);
    let private_roots = GrantRoots::of(private(files, Access::Write));
    profile.heading("The hooks follow these paths, so they cannot be renamed or replaced.");
    let is_outermost =
        |directory: &Path| !files.is_private(&CanonicalPath::lexical(directory.join("..")));
    let roots = private_roots
        .0
        .iter()
        .filter_map(|base| base.ancestors().find(|directory| is_outermost(directory)));
    profile.deny(CREATE_OR_UNLINK, any(roots.map(literal)));
    if !writable.0.is_empty() {
        profile.heading(
            "Secrets' names, since a host directory that holds one could be moved in here.",
        );
        profile.deny(
            READ_WRITE,
            all([any(private_roots.0.iter().map(subpath)), class_names::of_secrets()]),
        );
    }
    deny_listed_globs(profile, files)?;

    profile.heading("The ancestors of a protected path cannot be renamed or replaced.");
    let protected =
        files.protected_paths().map(AsRef::as_ref).chain(bare.iter().map(AsRef::as_ref));
    let protected = protected.filter(|path: &&Path| writable.overlaps(path));
    profile.deny(CREATE_OR_UNLINK, writable.with_ancestors(protected.filter_map(Path::parent)));
    profile.heading("No symlink can replace a granted directory or one of its ancestors.");
    let everywhere =
        GrantRoots::of(files.rules().iter().filter(|rule| rule.access == Access::Write));
    let named = files.rules().iter().map(|rule| rule.path.base()).chain(files.protected_paths());
    let named = named.map(AsRef::as_ref).filter(|path: &&Path| everywhere.overlaps(path));
    profile.deny(
        "file-write-create",
        all([everywhere.with_ancestors(named), !any([REGULAR_FILE, DIRECTORY])]),
    );
    profile.heading("Cloning a directory would copy the secrets in it.");
    profile.deny("file-clone", DIRECTORY);

    // Path resolution needs `stat` on directories and symlinks, and `ls -l` needs it on each entry.
    profile
        .heading("Metadata of directories, symlinks, and everything inside a granted directory.");
    let listed = on_host(files, Access::Read).filter(|rule| !rule.system && !rule.path.is_glob());
    let listed = listed.filter(|rule| !files.home().is_within(rule.path.base()));
    let listed = GrantRoots::of(listed.chain(private(files, Access::Read)));
    let listed = listed.0.into_iter().map(subpath);
    profile.allow(
        "file-read-metadata",
        any([DIRECTORY, Filter::VnodeType("SYMLINK")].into_iter().chain(listed)),
    );
    Ok(())
}

/// Allows reading the system's directories. One that contains the home directory does not open it.
fn system(profile: &mut Profile, files: &FsPolicy) -> Result {
    let rules = on_host(files, Access::Read).filter(|rule| rule.system);
    let (above_home, rest): (Vec<_>, Vec<_>) =
        rules.clone().partition(|rule| files.home().is_within(rule.path.base()));
    profile.heading("The system, and the allowed programs.");
    profile.allow(
        READ,
        any([granted_by(rest)?, all([granted_by(above_home)?, !subpath(files.home())])]),
    );
    let roots = GrantRoots::of(rules);
    for (directory, shown) in
        PARTLY_READABLE.iter().filter(|(directory, _)| roots.overlaps(directory.as_ref()))
    {
        let start = format!("{}/", regexes::anchored(directory.as_ref()));
        let shown = one_of(&start, shown.iter().map(|entry| name(entry, Case::Exact)), AND_BELOW);
        profile.deny(READ, all([subpath(directory), !any([literal(directory), shown])]));
    }
    Ok(())
}

/// The directories that do not exist yet, and must be created to reach a writable path.
fn missing_directories(files: &FsPolicy, private: bool) -> Filter {
    let rules =
        files.rules().iter().filter(|rule| rule.access == Access::Write && rule.private == private);
    let missing = rules.flat_map(|rule| {
        let directories = rule.path.base().ancestors().skip(usize::from(!rule.path.is_glob()));
        directories.take_while(|directory| {
            !directory.exists() && files.is_private(&CanonicalPath::lexical(directory)) == private
        })
    });
    all([DIRECTORY, any(missing.map(literal))])
}

/// Denies each sensitive class, except under the rules that declare it.
fn classes(profile: &mut Profile, files: &FsPolicy, access: Access) -> Result {
    let rules = on_host(files, access);
    let roots = GrantRoots::of(rules.clone());
    let is_restricted = |class: &Class| access == Access::Write || class.spec().read_is_sensitive;
    for spec in REGISTRY.iter().filter(|spec| is_restricted(&spec.class) && !roots.0.is_empty()) {
        profile.heading(spec.about);
        let paths = roots.subtrees(files.class_paths(spec.class).map(AsRef::as_ref));
        let declaring = rules.clone().filter(|rule| rule.opens.contains(&spec.class));
        let class = any([paths, class_names::on_host(spec, files)]);
        profile.deny(operations(access), all([class, !granted_by(declaring)?]));
    }

    // A single rule must open all the classes that a path is in. Two rules that each open some of
    // them do not combine, so their overlap is denied.
    profile.heading("The overlap of two rules that open different classes.");
    let opens_all = |rule: &FsRule, of: &FsRule| {
        of.opens.iter().filter(|it| is_restricted(it)).all(|it| rule.opens.contains(it))
    };
    let declaring: Vec<_> = rules.filter(|rule| !rule.opens.is_empty()).collect();
    for (index, &a) in declaring.iter().enumerate() {
        for &b in declaring[..index].iter().filter(|b| !opens_all(a, b) && !opens_all(b, a)) {
            if GrantRoots::of([a]).overlaps(b.path.base()) {
                let both = declaring
                    .iter()
                    .copied()
                    .filter(|rule| opens_all(rule, a) && opens_all(rule, b));
                profile.deny(
                    operations(access),
                    all([granted_by([a])?, granted_by([b])?, !granted_by(both)?]),
                );
            }
        }
    }
    Ok(())
}

/// Denies writes to the files that are protected by reference when the jail starts. The sweep after
/// each command finds later ones.
fn references(profile: &mut Profile, files: &FsPolicy) {
    let (rules, references) = (on_host(files, Access::Write), files.references());
    let (roots, single) = (GrantRoots::of(rules.clone()), references.files());
    let is_writable = |path: &&CanonicalPath| files.decide(Access::Write, path).is_ok();
    let (single, trees) = (
        single.iter().filter(|it| !is_writable(it)),
        references.trees().filter(|it| !is_writable(it)),
    );
    let (single, trees): (Vec<&Path>, Vec<&Path>) =
        (single.map(AsRef::as_ref).collect(), trees.map(AsRef::as_ref).collect());
    profile.heading("What instructions import, and what hooks and servers run.");
    let referenced = any([
        all([roots.subtrees(single.iter().copied()), !DIRECTORY]),
        roots.subtrees(trees.iter().copied()),
    ]);
    profile.deny(WRITE, referenced);
    profile.heading("No symlink can redirect a protected name, or one of those files.");
    let ancestors =
        roots.with_ancestors(single.iter().chain(&trees).filter_map(|path| path.parent()));
    let private_roots = GrantRoots::of(private(files, Access::Write));
    profile.deny(
        "file-write-create",
        all([
            any([ancestors, class_names::parent_directories()]),
            !any([REGULAR_FILE, DIRECTORY]),
            !any(private_roots.0.iter().map(subpath)),
        ]),
    );
}

/// Denies the paths that no manifest can grant.
fn deny_never_granted(profile: &mut Profile, files: &FsPolicy) {
    profile.heading("SkillJail itself, the skill, and programs that also run outside the jail.");
    for access in [Access::Read, Access::Write] {
        let never_granted = files.never_granted(access).map(AsRef::as_ref);
        profile.deny(
            operations(access),
            GrantRoots::of(on_host(files, access)).subtrees(never_granted),
        );
    }
    profile.heading("What the skill's approval does not cover.");
    let start = format!("{}(/.*)?/", regexes::anchored(files.skill()));
    let unhashed = one_of(&start, UNHASHED.map(|part| name(part, Case::Insensitive)), AND_BELOW);
    profile
        .deny(READ_WRITE, if files.project().is_within(files.skill()) { NEVER } else { unhashed });
}

/// Denies the paths in `fs.deny` that have no glob, on the host or in the jail's private
/// directories.
fn deny_listed_paths(profile: &mut Profile, files: &FsPolicy, private: bool) {
    profile.heading("fs.deny");
    let roots = GrantRoots::of(files.rules().iter().filter(|rule| rule.private == private));
    let plain =
        files.denied().iter().filter(|rule| rule.private == private && !rule.path.is_glob());
    profile.deny(READ_WRITE, roots.subtrees(plain.map(|rule| &**rule.path.base())));
}

fn deny_listed_globs(profile: &mut Profile, files: &FsPolicy) -> Result {
    profile.heading("fs.deny, with wildcards");
    let writable = GrantRoots::of(files.rules().iter().filter(|rule| rule.access == Access::Write));
    for rule in files.denied() {
        let Some(glob) = rule.path.glob() else { continue };
        let [denied, pinned] = denied_by_glob(rule.path.base(), glob, &writable)?;
        profile.deny(READ_WRITE, denied);
        profile.deny("file-write-unlink", pinned);
    }
    Ok(())
}
