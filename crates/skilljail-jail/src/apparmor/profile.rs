//! Compiles a policy to an AppArmor profile. It covers whole directories, and leaves protected
//! names and globs to the broker.
//!
//! AppArmor may check a file descriptor that the broker passes in (`file_receive`), so the profile
//! must allow all that the broker would. A `deny` beats any `allow`, so it is used only for a path
//! that no rule opens.

use std::collections::BTreeSet;
use std::path::Path;

use sha2::{Digest, Sha256};
use skilljail_core::classes::REGISTRY;
use skilljail_core::client;
use skilljail_core::host_env::HostEnv;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::system::{PRIVATE_STORE, PROVIDED};
use skilljail_core::policy::{Access, FsPolicy, FsRule, RuleOrigin};

use crate::plan::Plan;

pub(super) const PREFIX: &str = "skilljail-";

/// No capability, mount or change of profile is allowed. Sockets are left to the network namespace
/// and the broker, because those that the jail inherits or is passed have another AppArmor label.
const BASELINE: &str = r#"  network inet,
  network inet6,
  network unix,
  network netlink raw,
  unix,
  signal (receive),
  signal (send) peer=@{profile_name},
  ptrace (readby, tracedby),
  ptrace (read, trace) peer=@{profile_name},

  # Ancestors of granted paths, devices, and the jail's private storage.
  /{,**/} r,
  /proc/** rw,
  /dev/{null,zero,full,random,urandom,tty,ptmx,pts/*} rw,
  /{tmp,dev/shm,run/skilljail}/{,**} rwlkmix,
  /memfd:* rwm,
"#;

/// Whether `rule` gets a line of its own. The baseline covers the jail's private paths, and
/// patterns cover the client's files, whose paths differ from one session to the next.
fn needs_own_line(rule: &&FsRule) -> bool {
    !rule.private
        && rule.origin() != RuleOrigin::ClientFiles
        && !["/proc", "/dev", PROVIDED].iter().any(|own| rule.path.base().starts_with(own))
}

/// The profile's name: a hash of the project and the file rules, the same in every session and
/// backend.
///
/// A changed rule gives a new name, so a stale profile never refuses what has since been granted.
pub fn name(files: &FsPolicy) -> String {
    let granted = files
        .rules()
        .iter()
        .filter(needs_own_line)
        .filter(|rule| !rule.system)
        .map(|rule| ("allow", rule));
    let denied = files.denied().iter().filter(needs_own_line).map(|rule| ("deny", rule));
    let rules = granted
        .chain(denied)
        .map(|(action, rule)| format!("{action} {} {}", rule.access, rule.path));
    let rules: BTreeSet<_> = rules.chain([files.project().display().to_string()]).collect();
    let digest = Sha256::digest(Vec::from_iter(rules).join("\0"));
    format!("{PREFIX}{}", hex::encode(&digest[..8]))
}

/// Escapes `path` for use between double quotes. `apparmor_parser` reads an octal escape as a
/// literal byte, never as a wildcard.
pub fn escaped(path: &Path) -> String {
    let one = |byte: &u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/._-+".contains(byte) => char::from(*byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    path.as_os_str().as_encoded_bytes().iter().map(one).collect()
}

fn subtree(path: &Path) -> String {
    match path.parent() {
        None => "\"/{,**}\"".into(),
        Some(_) => format!("\"{}{{,/,/**}}\"", escaped(path)),
    }
}

pub fn profile_for(plan: &Plan, host: &HostEnv) -> String {
    let files = &plan.files;
    let rules: Vec<_> = files.rules().iter().filter(needs_own_line).collect();
    let rights = |access| if access == Access::Read { "rk" } else { "rwlk" };
    let mut lines = BTreeSet::new();
    for rule in &rules {
        lines.insert(format!("{} {}", subtree(rule.path.base()), rights(rule.access)));
        let missing =
            rule.path.base().ancestors().skip(1).take_while(|directory| !directory.exists());
        lines.extend(
            missing
                .filter(|_| rule.access == Access::Write)
                .map(|directory| format!("\"{}/\" w", escaped(directory))),
        );
    }
    for (paths, rights) in [(&plan.programs.runnable, "rmix"), (&plan.programs.loadable, "rm")] {
        let on_host = paths.iter().filter(|path| !files.is_private(path));
        lines.extend(on_host.map(|path| format!("{} {rights}", subtree(path))));
    }
    // A backend with no mount namespace sees the jail's private storage at its host path.
    lines.insert(format!("{} rwlkmix", subtree(&host.state.join(PRIVATE_STORE))));
    // The client's saved tool results and project memory, and its executable, which also serves as
    // `rg`.
    let client_projects = client::paths::projects(host);
    let (projects, home) = (escaped(&client_projects), escaped(&host.home));
    lines.insert(format!("\"{projects}/*/{{*/tool-results,memory}}/**\" r"));
    lines.insert(format!("\"{home}/.local/share/claude/versions/*\" rmix"));

    let mut denials = BTreeSet::new();
    for access in [Access::Read, Access::Write] {
        let classes =
            REGISTRY.iter().filter(|spec| spec.read_is_sensitive == (access == Access::Read));
        let classes = classes.flat_map(|spec| files.class_paths(spec.class));
        let denied =
            files.denied().iter().filter(|rule| needs_own_line(rule) && !rule.path.is_glob());
        let denied = denied.map(|rule| rule.path.base()).filter(|_| access == Access::Read);
        let can_be_denied_whole = |path: &&CanonicalPath| {
            let covers = |rule: &&FsRule| rule.access >= access && path.is_within(rule.path.base());
            let opens = |rule: &FsRule| {
                rule.path.base().is_within(path)
                    || (path.is_within(rule.path.base()) && !rule.opens.is_empty())
            };
            // The client's files and git's own writes are inside protected paths.
            let has_allowed_contents = client_projects.starts_with(path)
                || (access == Access::Write && files.in_workspace(path));
            rules.iter().any(covers) && !files.rules().iter().any(opens) && !has_allowed_contents
        };
        let rights = if access == Access::Read { "rwlkmx" } else { "wl" };
        denials.extend(
            classes
                .chain(denied)
                .filter(can_be_denied_whole)
                .map(|path| format!("deny {} {rights}", subtree(path))),
        );
    }
    denials.extend(
        plan.programs.barred.iter().map(|program| format!("deny \"{}\" x", escaped(program))),
    );

    let listed = |lines: BTreeSet<String>| -> String {
        lines.iter().map(|line| format!("  {line},\n")).collect()
    };
    let (name, lines, denials) = (name(files), listed(lines), listed(denials));
    format!(
        "# Save this as /etc/apparmor.d/{name}, and load it with `apparmor_parser --replace`.
abi <abi/3.0>,

profile {name} flags=(attach_disconnected, mediate_deleted) {{
{BASELINE}
{lines}
{denials}}}
"
    )
}
