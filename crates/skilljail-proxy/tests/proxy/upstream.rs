//! Requests through the user's upstream proxy, which the test plays.

use skilljail_proxy::Upstream;

use crate::harness::{OK, PUBLIC, Setup, environment, one_host};
use crate::peer::{header, status};

const URL: &str = "http://me:s%40cret@10.9.9.9:3128/";
const BASIC: &str = "bWU6c0BjcmV0";
const DIAL_UPSTREAM: &str = "dial 10.9.9.9:3128";

fn chained() -> Setup<'static> {
    Setup { env: &[("ALL_PROXY", URL)], ..one_host() }
}

fn assert_no_credentials(text: &str) {
    assert!(!text.contains("cret") && !text.contains(BASIC), "{text}");
}

#[test]
fn the_upstream_gets_the_approved_target_and_the_decoded_credentials() {
    let proxy = chained().start();
    for (request, first_line) in [
        ("GET http://A.example./p", "GET http://a.example/p HTTP/1.1\n"),
        ("CONNECT A.example.:443", "CONNECT a.example:443 HTTP/1.1\n"),
    ] {
        let _client = proxy.request(request);
        let seen = proxy.server().message();
        assert!(seen.starts_with(first_line), "{seen}");
        assert_eq!(header(&seen, "proxy-authorization"), Some(&*format!("Basic {BASIC}")));
        assert_eq!(proxy.activity(), ["resolve a.example", DIAL_UPSTREAM]);
    }
}

#[test]
fn a_name_unknown_here_is_tunnelled_by_the_upstream() {
    let proxy = Setup { dns: &[], ..chained() }.start();
    let mut client = proxy.request("CONNECT a.example:443");
    let mut upstream = proxy.server();
    upstream.message();
    upstream.send("HTTP/1.1 200 OK\n\ngreeting").finish_sending();
    assert_eq!(status(&client.message()), 200);
    assert_eq!(client.rest(), "greeting");
    client.send("reply").finish_sending();
    assert_eq!(upstream.rest(), "reply");
}

#[test]
fn a_refused_request_never_reaches_the_upstream() {
    let proxy = Setup { dns: &[PUBLIC, "10.0.0.1"], ..chained() }.start();
    for request in ["CONNECT b.example:443", "CONNECT a.example:443"] {
        assert_eq!(status(&proxy.request(request).message()), 403);
    }
    assert_eq!(proxy.activity(), ["resolve a.example"]);
}

#[test]
fn loopback_and_no_proxy_hosts_go_direct_and_without_the_credentials() {
    let env = &[("ALL_PROXY", URL), ("NO_PROXY", ".example")];
    let proxy = Setup { allow: &["a.example", "localhost"], env, ..one_host() }.start();
    for (host, dial) in [("a.example", "dial 11.0.0.1:80"), ("localhost", "dial 127.0.0.1:80")] {
        let mut client = proxy.request(&format!("GET http://{host}/"));
        let mut server = proxy.server();
        assert_no_credentials(&server.message());
        server.send(OK);
        assert_eq!(status(&client.message()), 200);
        assert!(proxy.activity().contains(&dial.to_owned()));
    }
    assert_eq!(status(&proxy.request("GET http://b.example/").message()), 403);
}

#[test]
fn each_kind_of_request_follows_its_own_variable() {
    let env = &[
        ("http_proxy", "10.0.0.1:1"),
        ("HTTP_PROXY", "10.0.0.2:2"),
        ("https_proxy", ""),
        ("HTTPS_PROXY", "10.0.0.3:3"),
        ("ALL_PROXY", "socks5://10.0.0.4:4"),
    ];
    let proxy = Setup { env, ..one_host() }.start();
    for (request, dial) in
        [("GET http://a.example/", "dial 10.0.0.1:1"), ("CONNECT a.example:443", "dial 10.0.0.3:3")]
    {
        let _client = proxy.request(request);
        proxy.server();
        assert_eq!(proxy.activity(), ["resolve a.example", dial]);
    }
}

#[test]
fn the_upstreams_error_text_stays_out_of_the_jail() {
    let proxy = chained().start();
    for request in ["GET http://a.example/", "CONNECT a.example:443"] {
        for head in ["407 s@cret\nProxy-Authenticate: s@cret", "503 No\nX-Squid-Error: 1"] {
            let mut client = proxy.request(request);
            let mut upstream = proxy.server();
            upstream.message();
            upstream.send(&format!("HTTP/1.1 {head}\nContent-Length: 12\n\n{BASIC}"));
            let response = client.message();
            assert!(status(&response) == 502 && response.contains("ALL_PROXY"), "{response}");
            assert_no_credentials(&format!("{response}{:?}", proxy.record()));
        }
    }
}

#[test]
fn trace_cannot_fetch_the_credentials_back() {
    let proxy = chained().start();
    assert_eq!(status(&proxy.request("TRACE http://a.example/").message()), 502);
    assert!(!proxy.activity().contains(&DIAL_UPSTREAM.to_owned()));
}

#[test]
fn an_unsupported_upstream_fails_the_request_and_dials_nothing() {
    for url in ["socks5://me:secret@10.9.9.9:1080", "https://10.9.9.9"] {
        let proxy = Setup { env: &[("HTTPS_PROXY", url)], ..one_host() }.start();
        let response = proxy.request("CONNECT a.example:443").message();
        assert_eq!(status(&response), 502);
        assert!(response.contains("HTTPS_PROXY") && response.contains("an http:// proxy"));
        assert_no_credentials(&response);
        assert_eq!(proxy.activity(), ["resolve a.example"]);
    }
}

#[test]
fn debug_output_and_errors_hold_no_credentials() {
    let read = |url| Upstream::from_env(environment(&[("HTTP_PROXY", url)]));
    assert_no_credentials(&format!("{:?}", read(URL).unwrap()));
    for url in ["http://me:secret@host:port", "http://me:secret"] {
        let error = read(url).unwrap_err();
        assert!(error.to_string().starts_with("HTTP_PROXY is not"));
        assert_no_credentials(&format!("{error} {error:?}"));
    }
}
