//! Tells a real denial from a missing file or a probe, and puts it into words.
//!
//! The broker cannot see the host, so it reports every try at something out of view.

use std::net::IpAddr;
use std::path::Path;

use skilljail_core::denial::{Denial, rule_for};
use skilljail_core::machine::Machine;
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::net::Host;
use skilljail_core::path::{CanonicalPath, name_matches};
use skilljail_core::policy::{Access, Policy, Rule};
use skilljail_core::programs::{is_privileged, is_program};
use skilljail_core::skill::UNHASHED;
use skilljail_jail::{Attempt, Refused, seatbelt};

/// Programs look here for optional settings, caches and services, and do well without them.
#[rustfmt::skip]
const PROBED_PLACES: [&str; 47] = [
    "/etc", "/sys", "/proc", "/dev", "/run", "/var/run", "/var/cache", "/var/lib",
    "~/.cache", "~/.npm", "~/.npmrc", "~/.node_modules", "~/.cargo", "~/.rustup", "~/.pyenv", "~/.local/lib",
    "~/.gitconfig", "~/.config/git", "~/.curlrc", "~/.config/curlrc", "~/.wgetrc", "~/.netrc", "~/.jq",
    "~/.inputrc", "~/.terminfo", "~/.fonts", "~/.fonts.conf", "~/.fontconfig", "~/.config/fontconfig",
    "~/.local/share/fonts", "~/.config/matplotlib", "~/.config/pip", "~/.config/uv", "~/.zshenv", "~/.magic", "~/.mime.types",
    "/var/spool/libreoffice",
    // On macOS. Its bash tries the shared temp folders for a here-document, and then the current one.
    "/private/etc", "/private/var/db", "/private/var/run", "/private/var/tmp", "/private/var/folders", "/Library",
    "/System", "~/Library/Caches", "~/Library/Preferences", "~/.CFUserTextEncoding",
];

/// Tools look for these in every folder up to the root.
#[rustfmt::skip]
const PROBED_NAMES: [&str; 16] = [
    "package.json", "node_modules", "tsconfig.json", "pyproject.toml", "pyvenv.cfg", "setup.cfg", "*.ini",
    "conftest.py", "uv.toml", "Cargo.toml", "rust-toolchain*", "go.work", ".editorconfig", ".*ignore",
    ".gitattributes", ".python-version",
];

const NOT_DECLARED: &str = "it is not in net.allow";
const NO_TMP: &str = "on macOS the jail has no /tmp of its own; use $TMPDIR";

/// `None` for what the jail is not to blame for, or what nobody would miss.
pub fn explain(machine: &Machine, policy: &Policy, refused: &Refused) -> Option<Denial> {
    let Refused { attempt, why, named } = refused;
    let project = policy.files.project();
    let is_credential = why.class.is_some_and(|class| class.is_credential());
    match attempt {
        Attempt::Read(path) | Attempt::Write(path) => {
            let access =
                if matches!(attempt, Attempt::Read(_)) { Access::Read } else { Access::Write };
            let is_missing = access == Access::Read
                && !path.exists()
                && !policy.files.is_private(&CanonicalPath::assume(path));
            // `mkdir -p` opens each folder on its way to one that it may write.
            let leads_on =
                |rule: &Rule| rule.access == Access::Write && rule.path.base().starts_with(path);
            if access == Access::Read
                && policy.files.rules().iter().any(leads_on)
                && why.class.is_none()
                && why.grantable
            {
                return None;
            }
            if let Some(rest) = path
                .strip_prefix("/private/tmp")
                .ok()
                .filter(|_| access == Access::Write && why.grantable && !is_credential)
            {
                let action = format!("write {}", machine.show(path));
                return (rest != Path::new("")).then(|| Denial::new(action, NO_TMP, None));
            }
            // It was to be made only because it seemed missing, and a grant would open all of it.
            let is_unseen =
                || policy.files.decide(Access::Read, &CanonicalPath::assume(path)).is_err();
            if access == Access::Write
                && why.grantable
                && why.class.is_none()
                && path.is_dir()
                && is_unseen()
            {
                let reason = "it is out of view; to ask for a folder inside it, run `mkdir -p` with that one's full path";
                let is_quiet = !named && is_probe(machine, project, path, access, false);
                return (!is_quiet)
                    .then(|| Denial::new(format!("write {}", machine.show(path)), reason, None));
            }
            let in_system = is_credential
                && !path.starts_with(&machine.home)
                && !["/etc/ssh", "/private/etc/ssh", "/System"]
                    .iter()
                    .any(|probed| path.starts_with(probed));
            let is_quiet = !named
                && !in_system
                && is_probe(machine, project, path, access, why.class.is_some());
            // The C library tries `/etc/shadow` on a mere lookup, and the jail is not what closes it.
            let is_closed = || rustix::fs::access(path, rustix::fs::Access::READ_OK).is_err();
            let is_quiet = is_quiet || (!named && access == Access::Read && is_closed());
            let is_quiet = is_quiet || policy.unneeded.iter().any(|place| path == Path::new(place));
            (!is_missing && !is_quiet).then(|| Denial::of_path(machine, project, access, path, why))
        }
        Attempt::Run(path) => path.is_file().then(|| refused_program(machine, policy, path)),
        Attempt::Socket(path) => (path.exists()
            && !path.to_string_lossy().contains("nscd")
            && !path.starts_with("/run/systemd"))
        .then(|| Denial::new(format!("connect to {}", machine.show(path)), &why.reason, None)),
        Attempt::Look(path)
            if is_program(path)
                && policy.programs.path.iter().any(|folder| path.parent() == Some(folder)) =>
        {
            // A search of `PATH` goes on, and may find the same name where it is allowed.
            let mut namesakes =
                policy.programs.path.iter().filter_map(|folder| {
                    CanonicalPath::resolve(&folder.join(path.file_name()?)).ok()
                });
            (!namesakes.any(|other| other.exists() && policy.programs.may_run(&other)))
                .then(|| refused_program(machine, policy, path))
        }
        Attempt::Look(path) => {
            // Programs test for all manner of dotfiles and system folders that they never need.
            let is_users = path
                .strip_prefix(&machine.home)
                .is_ok_and(|rest| !rest.to_string_lossy().starts_with('.'));
            let matters = *named || why.class.is_some() || is_users || path.starts_with(project);
            let read = Refused { attempt: Attempt::Read(path.clone()), ..refused.clone() };
            explain(machine, policy, &read).filter(|_| {
                matters && !policy.programs.path.iter().any(|folder| folder.starts_with(path))
            })
        }
        Attempt::List(path) => Some(Denial::new(
            format!("list all of {}", machine.show(path)),
            "only the granted places in it are shown",
            None,
        )),
        Attempt::LookUp(name) => Some(Denial::of_host(
            &name.parse().ok().filter(|_| name.contains('.'))?,
            443,
            NOT_DECLARED,
        )),
        Attempt::Dial(host, port) if host == "*" => Some(refused_port(*port)),
        Attempt::Listen(port) => Some(Denial::new(
            format!("serve on port {port}"),
            "on macOS a server needs a fixed port that is in net.listen",
            Some(Grant { kind: GrantKind::Listen, value: port.to_string() }),
        )),
        Attempt::Service(name) => refused_service(name),
        Attempt::Dial(host, port) => refused_dial(host.parse().ok()?, *port),
    }
}

fn is_probe(
    machine: &Machine,
    project: &Path,
    path: &Path,
    access: Access,
    is_sensitive: bool,
) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let by_name = access == Access::Read
        && !path.starts_with(project)
        && PROBED_NAMES.iter().any(|probed| name_matches(probed, &name));
    let is_above_project = access == Access::Read && project.starts_with(path);
    let is_leftover = !path.starts_with(project)
        && path.iter().any(|part| UNHASHED.iter().any(|name| part == *name))
        && (access == Access::Read || name.contains("pyc"));
    let by_place = !(is_sensitive && access == Access::Write)
        && PROBED_PLACES.iter().any(|place| path.starts_with(machine.expand(place)));
    (by_name && !is_sensitive) || is_above_project || is_leftover || by_place
}

fn refused_program(machine: &Machine, policy: &Policy, path: &Path) -> Denial {
    if is_privileged(path) {
        return Denial::new(
            format!("run {}", machine.show(path)),
            "it is a privileged program",
            None,
        );
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_on_path = policy
        .programs
        .find(&name)
        .and_then(|found| found.canonicalize().ok())
        .is_some_and(|found| found == path);
    let value = if is_on_path {
        name.into_owned()
    } else {
        rule_for(machine, policy.files.project(), path)
    };
    Denial::new(
        format!("run {}", machine.show(path)),
        "it is not in exec.allow",
        Some(Grant { kind: GrantKind::Exec, value }),
    )
}

/// macOS does not say which address it was. A port above the usual ones is most likely local.
fn refused_port(port: u16) -> Denial {
    let reason =
        "on macOS a program must use the proxy in $HTTPS_PROXY, or a declared port of localhost";
    let grant =
        (port >= 1024).then(|| Grant { kind: GrantKind::Net, value: format!("localhost:{port}") });
    Denial::new(format!("connect directly to port {port}"), reason, grant)
}

/// Programs ask for many services that they do well without. Only these two make them fail.
fn refused_service(name: &str) -> Option<Denial> {
    let (action, reason, preset) = match name {
        seatbelt::TRUSTD => (
            "have macOS check a certificate",
            "that service can carry data past the proxy; without it, TLS fails with OSStatus -26276",
            "macos-tls",
        ),
        seatbelt::FILE_EVENTS => {
            ("watch files", "that service sees files outside the jail", "macos-watch")
        }
        _ => return None,
    };
    Some(Denial::new(
        action.into(),
        reason,
        Some(Grant { kind: GrantKind::Use, value: preset.into() }),
    ))
}

fn refused_dial(host: Host, port: u16) -> Option<Denial> {
    if !host.is_loopback() && !matches!(host, Host::Ip(ip) if ip.is_unspecified()) {
        return Some(Denial::of_host(&host, port, NOT_DECLARED));
    }
    // With no server on the host either, this was a wait for one of the jail's own.
    let reason = "the jail has its own loopback, and this port of the host's is not in net.allow";
    let host = if matches!(host, Host::Ip(IpAddr::V4(ip)) if ip.is_loopback()) {
        host
    } else {
        IpAddr::from([127, 0, 0, 1]).into()
    };
    host_listens_on(port).then(|| Denial::of_host(&host, port, reason))
}

fn host_listens_on(port: u16) -> bool {
    const LISTENING: &str = "0A";
    let listens = |row: &str| {
        let fields: Vec<_> = row.split_whitespace().take(4).collect();
        matches!(fields[..], [_, local, _, LISTENING] if local.ends_with(&format!(":{port:04X}")))
    };
    ["/proc/net/tcp", "/proc/net/tcp6"]
        .iter()
        .any(|table| std::fs::read_to_string(table).is_ok_and(|table| table.lines().any(listens)))
}

#[cfg(test)]
mod tests {
    use skilljail_core::denial::Reader;

    use super::*;

    const AGENT: Reader = Reader::Agent { may_request: true };

    #[test]
    fn a_refused_trustd_names_the_error_that_go_prints_and_the_grant() {
        let line = refused_service("com.apple.trustd.agent").unwrap().line("a", AGENT);
        assert!(line.contains("-26276") && line.ends_with("request use macos-tls"), "{line}");
        assert_eq!(refused_service("com.apple.analyticsd"), None);
    }

    #[test]
    fn a_port_with_no_address_is_offered_only_when_it_may_be_local() {
        assert!(refused_port(5432).line("a", AGENT).ends_with("request net localhost:5432"));
        assert_eq!(refused_port(443).grant, None);
    }
}
