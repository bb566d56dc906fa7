//! Proxy authentication, and its lockout.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use skilljail_proxy::Token;

use crate::harness::{Setup, TestProxy, one_host};
use crate::peer::{header, status};

fn with_token() -> (TestProxy, String) {
    let password = "0123456789abcdef0123456789abcdef";
    let token = Token::with_password(password.into());
    let pair = format!("skilljail:{password}");
    (Setup { token: Some(token), ..one_host() }.start(), pair)
}

fn connect(proxy: &TestProxy, pair: &str) -> String {
    let credentials = BASE64_STANDARD.encode(pair);
    let request =
        format!("CONNECT a.example:443 HTTP/1.1\nProxy-Authorization: Basic {credentials}\n\n");
    proxy.client().send(&request).message()
}

#[test]
fn nothing_is_resolved_or_explained_without_the_token() {
    let (proxy, pair) = with_token();
    let without_token = ["GET http://a.example/", "CONNECT b.example:443", "GET /malformed"];
    let responses = without_token.map(|request| proxy.request(request).message());
    let guesses = [&pair[..pair.len() - 1], &pair.replace("skilljail", "other"), ""];
    for response in responses.into_iter().chain(guesses.map(|guess| connect(&proxy, guess))) {
        assert_eq!(status(&response), 407);
        assert!(response.ends_with("\n\nAuthentication failed\n"), "{response}");
        assert!(header(&response, "proxy-authenticate").unwrap().starts_with("Basic "));
    }
    assert!(proxy.activity().is_empty());
    assert_eq!(status(&connect(&proxy, &pair)), 200);
}

#[test]
fn the_token_stops_at_the_proxy_and_is_needed_for_every_request() {
    let (proxy, pair) = with_token();
    let (mut client, credentials) = (proxy.client(), BASE64_STANDARD.encode(pair));
    client.send(&format!(
        "GET http://a.example/ HTTP/1.1\nProxy-Authorization: Basic {credentials}\n\n"
    ));
    let mut server = proxy.server();
    assert!(!server.message().contains(&credentials));
    server.send(crate::harness::OK);
    assert_eq!(status(&client.message()), 200);
    assert_eq!(status(&client.send("GET http://a.example/ HTTP/1.1\n\n").message()), 407);
}

#[test]
fn guessing_locks_out_and_tells_the_user_but_waiting_for_the_challenge_does_not() {
    let (proxy, pair) = with_token();
    for _ in 0..12 {
        assert_eq!(status(&proxy.request("CONNECT a.example:443").message()), 407);
    }
    assert_eq!(status(&connect(&proxy, &pair)), 200);
    proxy.record();

    for guess in 1..=5 {
        connect(&proxy, "skilljail:guess");
        assert_eq!(proxy.record().denial.is_some(), guess == 5);
    }
    assert!(connect(&proxy, &pair).ends_with("\n\nAuthentication failed\n"));
}
