//! The denials for what only Seatbelt refuses: ports, and the system's services.

use skilljail_core::denial::Denial;
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_jail::seatbelt;

/// Seatbelt's log has the port of a refused connection, but not its address. An unprivileged port is
/// most likely on localhost.
pub fn refused_port(port: u16) -> Denial {
    let reason =
        "on macOS a program must use the proxy in $HTTPS_PROXY, or a declared port of localhost";
    let grant =
        (port >= 1024).then(|| Grant { kind: GrantKind::Net, value: format!("localhost:{port}") });
    Denial::new(format!("connect directly to port {port}"), reason, grant)
}

/// Only Seatbelt refuses a `bind`.
pub fn refused_listen(port: u16) -> Denial {
    if port == 0 {
        let reason = "on macOS, give the server a fixed port that is in net.listen, or open every port of this Mac to the skill";
        let grant = Grant { kind: GrantKind::Use, value: "macos-loopback".into() };
        return Denial::new("serve on a port that the system picks".into(), reason, Some(grant));
    }
    Denial::new(
        format!("serve on port {port}"),
        "on macOS a server needs a fixed port that is in net.listen",
        Some(Grant { kind: GrantKind::Listen, value: port.to_string() }),
    )
}

/// Programs look up many of macOS's services that they do well without. Only these make them fail.
pub fn refused_service(name: &str, has_secrets: bool) -> Option<Denial> {
    let (action, reason, preset) = match name {
        // `trustd` would refuse the certificate with which the proxy adds a secret to a request.
        seatbelt::TRUSTD if has_secrets => (
            "have macOS check a certificate",
            "for a host that gets a secret, use curl or a program built with Go 1.27 or later; for other hosts, the macos-tls preset mends OSStatus -26276",
            None,
        ),
        seatbelt::TRUSTD => (
            "have macOS check a certificate",
            "that service can carry data past the proxy; without it, TLS fails with OSStatus -26276",
            Some("macos-tls"),
        ),
        seatbelt::FILE_EVENTS => {
            ("watch files", "that service sees files outside the jail", Some("macos-watch"))
        }
        seatbelt::RESOLVER => (
            "look up a host name by itself",
            "on macOS a program must use the proxy in $HTTPS_PROXY, which may be why this failed; Node's fetch does so from 22.21 on",
            None,
        ),
        seatbelt::LAUNCH_SERVICES => (
            "start as a macOS application",
            "LibreOffice and Chrome abort without Launch Services, which no jail has; Chromium's headless shell needs none",
            None,
        ),
        _ => return None,
    };
    let grant = preset.map(|preset| Grant { kind: GrantKind::Use, value: preset.into() });
    Some(Denial::new(action.into(), reason, grant))
}

#[cfg(test)]
mod tests {
    use skilljail_core::denial::Audience;

    use super::*;

    const AGENT: Audience = Audience::Agent { may_request: true };

    #[test]
    fn a_refused_trustd_names_the_error_that_go_prints_and_the_grant() {
        let line = refused_service("com.apple.trustd.agent", false).unwrap().line("a", AGENT);
        assert!(line.contains("-26276") && line.ends_with("request use macos-tls"), "{line}");
        assert_eq!(refused_service("com.apple.analyticsd", false), None);
    }

    #[test]
    fn trustd_is_not_offered_where_it_would_refuse_the_proxys_certificate() {
        let denial = refused_service("com.apple.trustd.agent", true).unwrap();
        assert!(denial.grant.is_none() && denial.reason.contains("Go 1.27"));
    }

    #[test]
    fn a_server_on_port_0_is_offered_the_preset_and_any_other_its_own_port() {
        assert!(refused_listen(0).line("a", AGENT).contains("use macos-loopback"));
        assert!(refused_listen(5173).line("a", AGENT).ends_with("request listen 5173"));
    }

    #[test]
    fn a_port_with_no_address_is_offered_only_when_it_may_be_local() {
        assert!(refused_port(5432).line("a", AGENT).ends_with("request net localhost:5432"));
        assert_eq!(refused_port(443).grant, None);
    }
}
