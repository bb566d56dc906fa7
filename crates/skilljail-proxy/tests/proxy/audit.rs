//! A request that cannot be audited is not sent.

use std::io::{Read, Write};
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::harness::{AuditLog, LOG_ERROR, OK, Setup, TestProxy, both_tunnels, one_host};
use crate::peer::{Peer, TIMEOUT, status};

const REQUESTS: [&str; 2] = ["GET http://a.example/", "CONNECT a.example:443"];

fn inspected() -> Setup<'static> {
    Setup { allow: &["GET a.example"], ..one_host() }
}

fn forwarded() -> Setup<'static> {
    Setup { forward: Some(("a.example", 443)), ..one_host() }
}

fn assert_client_is_told(response: &str) {
    assert_eq!(status(response), 503);
    assert!(response.ends_with("because the audit log cannot be written\n"), "{response}");
    assert!(!response.contains(LOG_ERROR), "the jail must not see the host's error: {response}");
}

/// The last record that was offered to the log carries the notice for the user.
fn assert_user_is_told(proxy: &TestProxy) {
    let denial = proxy.records.try_iter().last().unwrap().denial.unwrap();
    assert_eq!(denial.reason, format!("the audit log cannot be written: {LOG_ERROR}"));
}

#[test]
fn an_unwritable_log_stops_a_request_before_any_lookup_or_dial() {
    for request in REQUESTS {
        for env in [&[][..], &[("ALL_PROXY", "upstream.example:3128")]] {
            let proxy = Setup { env, ..one_host() }.start();
            proxy.set_audit_log(AuditLog::Unwritable);
            assert_client_is_told(&proxy.request(request).message());
            assert_user_is_told(&proxy);
            assert_eq!(proxy.activity(), [""; 0]);
        }
    }
}

#[test]
fn an_unwritable_log_closes_a_forwarded_port_before_any_lookup_or_dial() {
    let proxy = forwarded().start();
    proxy.set_audit_log(AuditLog::Unwritable);
    assert_eq!(proxy.client().rest(), "");
    assert_user_is_told(&proxy);
    assert_eq!(proxy.activity(), [""; 0]);
}

#[test]
fn a_write_that_fails_after_the_check_sends_no_byte_and_stops_later_lookups() {
    for request in REQUESTS {
        let proxy = one_host().start();
        proxy.set_audit_log(AuditLog::FailsOnlyOnWrite);
        assert_client_is_told(&proxy.request(request).message());
        assert_user_is_told(&proxy);
        assert_eq!(proxy.server().rest(), "");

        proxy.activity();
        assert_client_is_told(&proxy.request(request).message());
        assert_eq!(proxy.activity(), [""; 0]);
    }
}

#[test]
fn a_write_that_fails_after_the_check_closes_both_ends_of_a_forwarded_port() {
    let proxy = forwarded().start();
    proxy.set_audit_log(AuditLog::FailsOnlyOnWrite);
    let mut client = proxy.client();
    assert_eq!((proxy.server().rest(), client.rest()), (String::new(), String::new()));
    assert_user_is_told(&proxy);
}

#[test]
fn a_request_in_an_inspected_tunnel_is_not_sent_without_its_own_record() {
    for fault in [AuditLog::Unwritable, AuditLog::FailsOnlyOnWrite] {
        for (proxy, mut client, mut server) in both_tunnels(inspected, "a.example", 80) {
            proxy.activity();
            proxy.set_audit_log(fault);
            for _ in 0..2 {
                assert_client_is_told(&client.send("GET / HTTP/1.1\n\n").message());
                assert_user_is_told(&proxy);
            }
            drop(client);
            assert_eq!(server.rest(), "");
            assert_eq!(proxy.activity(), [""; 0]);
        }
    }
}

#[test]
fn an_unwritable_log_stops_the_tls_handshake_with_an_inspected_server() {
    let setup = || Setup { secret: Some("a.example"), ..one_host() };
    for (proxy, client, mut server) in both_tunnels(setup, "a.example", 443) {
        proxy.set_audit_log(AuditLog::Unwritable);
        assert_client_is_told(&get_over_tls(client, &proxy.authority_pem));
        assert_user_is_told(&proxy);
        assert_eq!(server.rest(), "");
    }
}

fn get_over_tls(client: Peer, authority_pem: &str) -> String {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(authority_pem.as_bytes()).unwrap()).unwrap();
    #[expect(deprecated, reason = "it takes the one provider that is built in")]
    let config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let tls = ClientConnection::new(Arc::new(config), "a.example".try_into().unwrap()).unwrap();
    let mut stream = StreamOwned::new(tls, client.into_stream());
    stream.write_all(b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn a_refused_name_is_still_a_403_when_the_log_is_unwritable() {
    let proxy = one_host().start();
    proxy.set_audit_log(AuditLog::Unwritable);
    assert_eq!(status(&proxy.request("GET http://b.example/").message()), 403);
}

#[test]
fn requests_pass_again_once_the_log_can_be_written() {
    let proxy = one_host().start();
    proxy.set_audit_log(AuditLog::Unwritable);
    assert_client_is_told(&proxy.request(REQUESTS[0]).message());
    assert_user_is_told(&proxy);

    proxy.set_audit_log(AuditLog::Writable);
    let mut client = proxy.request(REQUESTS[0]);
    let mut server = proxy.server();
    server.message();
    server.send(OK);
    assert_eq!(status(&client.message()), 200);
    let [retried, sent] = [(); 2].map(|()| proxy.records.recv_timeout(TIMEOUT).unwrap());
    assert!(retried.reason.unwrap().contains("was not sent") && retried.denial.is_none());
    assert_eq!(sent.reason, None);
}
