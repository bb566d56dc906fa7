//! A policy as an AppArmor profile: whole places, and no names, which are the broker's work.
//!
//! A descriptor that the broker passes in may be judged again (`file_receive`), so the profile
//! must allow all that the broker would. A `deny` beats any grant, so it is used only for a place
//! that no rule opens.

use std::collections::BTreeSet;
use std::path::Path;

use sha2::{Digest, Sha256};
use skilljail_core::classes::REGISTRY;
use skilljail_core::machine::Machine;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::system::{PRIVATE_STORE, PROVIDED};
use skilljail_core::policy::{Access, CLIENT_FILES, Files, Rule};

use crate::plan::Plan;

/// No capability, mount or change of profile is allowed. Sockets are left to the namespace and the
/// broker, because the jail inherits some and is passed others, all with another label.
pub(super) const PREFIX: &str = "skilljail-";

const BASELINE: &str = r#"  network inet,
  network inet6,
  network unix,
  network netlink raw,
  unix,
  signal (receive),
  signal (send) peer=@{profile_name},
  ptrace (readby, tracedby),
  ptrace (read, trace) peer=@{profile_name},

  # Folders on the way to a grant, devices, and the jail's own storage.
  /{,**/} r,
  /proc/** rw,
  /dev/{null,zero,full,random,urandom,tty,ptmx,pts/*} rw,
  /{tmp,dev/shm,run/skilljail}/{,**} rwlkmix,
  /memfd:* rwm,
"#;

/// The client's files differ from one session to the next, so they are covered by patterns.
fn is_own(rule: &&Rule) -> bool {
    !rule.private
        && rule.source != CLIENT_FILES
        && !["/proc", "/dev", PROVIDED].iter().any(|own| rule.path.base().starts_with(own))
}

/// The same for one skill, project and set of file rules, in any session and on any backend.
///
/// A changed rule gives a new name, so a stale profile never refuses what has since been granted.
pub fn name(files: &Files) -> String {
    let granted =
        files.rules().iter().filter(is_own).filter(|rule| !rule.system).map(|rule| ("allow", rule));
    let denied = files.denied().iter().filter(is_own).map(|rule| ("deny", rule));
    let rules = granted
        .chain(denied)
        .map(|(action, rule)| format!("{action} {} {}", rule.access, rule.path));
    let rules: BTreeSet<_> = rules.chain([files.project().display().to_string()]).collect();
    let digest = Sha256::digest(Vec::from_iter(rules).join("\0"));
    format!("{}{}", PREFIX, hex::encode(&digest[..8]))
}

/// For use between double quotes. The parser takes an escaped byte for itself, never for a wildcard.
pub fn escaped(path: &Path) -> String {
    let one = |byte: &u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/._-+".contains(byte) => char::from(*byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    path.as_os_str().as_encoded_bytes().iter().map(one).collect()
}

fn and_below(place: &Path) -> String {
    match place.parent() {
        None => "\"/{,**}\"".into(),
        Some(_) => format!("\"{}{{,/,/**}}\"", escaped(place)),
    }
}

pub fn profile_for(plan: &Plan, machine: &Machine) -> String {
    let files = &plan.files;
    let rules: Vec<_> = files.rules().iter().filter(is_own).collect();
    let rights = |access| if access == Access::Read { "rk" } else { "rwlk" };
    let mut lines = BTreeSet::new();
    for rule in &rules {
        lines.insert(format!("{} {}", and_below(rule.path.base()), rights(rule.access)));
        let missing = rule.path.base().ancestors().skip(1).take_while(|folder| !folder.exists());
        lines.extend(
            missing
                .filter(|_| rule.access == Access::Write)
                .map(|folder| format!("\"{}/\" w", escaped(folder))),
        );
    }
    for (places, rights) in [(&plan.programs.runnable, "rmix"), (&plan.programs.loadable, "rm")] {
        let on_host = places.iter().filter(|place| !files.is_private(place));
        lines.extend(on_host.map(|place| format!("{} {rights}", and_below(place))));
    }
    // With no mounts, the jail's own storage is seen where it really is.
    lines.insert(format!("{} rwlkmix", and_below(&machine.state.join(PRIVATE_STORE))));
    // The client's saved outputs, the project's memory, and the client itself, which is also `rg`.
    let [client, home] = [&machine.claude, &machine.home].map(|folder| escaped(folder));
    lines.insert(format!("\"{client}/projects/*/{{*/tool-results,memory}}/**\" r"));
    lines.insert(format!("\"{home}/.local/share/claude/versions/*\" rmix"));

    let mut denials = BTreeSet::new();
    for access in [Access::Read, Access::Write] {
        let classes =
            REGISTRY.iter().filter(|members| members.read_is_sensitive == (access == Access::Read));
        let classes = classes.flat_map(|members| files.places_of(members.class));
        let denied = files.denied().iter().filter(|rule| is_own(rule) && !rule.path.is_glob());
        let denied = denied.map(|rule| rule.path.base()).filter(|_| access == Access::Read);
        let is_wholly_closed = |place: &&CanonicalPath| {
            let meets = |rule: &&Rule| rule.access >= access && place.is_within(rule.path.base());
            let opens = |rule: &Rule| {
                rule.path.base().is_within(place)
                    || (place.is_within(rule.path.base()) && !rule.opens.is_empty())
            };
            // The client's files and git's own writes lie inside protected places.
            let is_entered = machine.claude.join("projects").starts_with(place)
                || (access == Access::Write && files.in_workspace(place));
            rules.iter().any(meets) && !files.rules().iter().any(opens) && !is_entered
        };
        let rights = if access == Access::Read { "rwlkmx" } else { "wl" };
        denials.extend(
            classes
                .chain(denied)
                .filter(is_wholly_closed)
                .map(|place| format!("deny {} {rights}", and_below(place))),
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
