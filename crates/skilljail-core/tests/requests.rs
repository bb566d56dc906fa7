//! Rules on methods and paths, and the `Host` header or TLS server name that a program sends.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use skilljail_core::net::{AssertedHost, Host, HostRule, NetPolicy, RequestPath, RuleError};

fn host(text: &str) -> Host {
    text.parse().unwrap()
}

fn policy(rules: &[&str]) -> NetPolicy {
    NetPolicy::new(rules.iter().map(|rule| rule.parse().unwrap()).collect())
}

fn allows(rule: &str, request: &str) -> bool {
    let (method, path) = request.split_once(' ').unwrap();
    policy(&[rule]).check_request(&host("x.com"), 443, method, &RequestPath::new(path)).is_ok()
}

#[test]
fn a_path_has_one_spelling() {
    for (written, normal) in [
        ("", "/"),
        ("/a/./b/../c?d=/../e", "/a/c"),
        ("/%61/%2e%2E/b/..", "/"),
        ("/../../a/", "/a/"),
        ("/a//../b", "/a/b"),
        ("/@a%2fb\\c é", "/@a%2Fb%5Cc%20%C3%A9"),
        ("/%%32e", "/%252e"),
    ] {
        assert_eq!(RequestPath::new(written).as_str(), normal);
    }
}

#[test]
fn a_path_is_not_taken_for_a_url_or_an_address_range() {
    assert!(allows("GET x.com/to/https://y.com/**", "GET /to/https://y.com/a"));
    assert_eq!("192.0.2.1./8".parse::<HostRule>(), Err(RuleError::Range));
}

#[test]
fn a_refusal_names_a_wider_rule_where_the_narrowest_cannot_be_written() {
    let long = "M".repeat(300);
    for (method, path) in [("get", "/"), (&long, "/a")] {
        let policy = policy(&["PUT x.com"]);
        let refusal = policy.check_request(&host("x.com"), 443, method, &RequestPath::new(path));
        assert_eq!(refusal.unwrap_err().missing_rules(), ["x.com".parse().unwrap()]);
    }
}

#[test]
fn a_rule_allows_its_methods_and_paths() {
    for (rule, request, expected) in [
        ("GET x.com", "GET /any/thing", true),
        ("GET x.com", "HEAD /", true),
        ("GET x.com", "POST /", false),
        ("GET x.com", "get /", false),
        ("GET x.com", "WEBSOCKET /", false),
        ("GET,POST x.com", "POST /", true),
        ("x.com/a", "DELETE /a?b", true),
        ("x.com/a", "GET /a/", false),
        ("x.com/a", "GET /A", false),
        ("GET x.com/", "GET /a", false),
        ("x.com/a/**", "GET /a", true),
        ("x.com/a/**", "GET /a/@b%2fc/d", true),
        ("x.com/a/**", "GET /ab", false),
        ("x.com/a/*", "GET /a/b", true),
        ("x.com/a/*", "GET /a/b/c", false),
        ("x.com/**/*.whl", "GET /a/b/c.whl", true),
        ("x.com/a/**/a", "GET /a", false),
    ] {
        assert_eq!(allows(rule, request), expected, "{rule} on {request}");
    }
}

#[test]
fn no_servers_reading_of_a_path_leads_out_of_its_rule() {
    let escapes = "../b %2e%2e/b ..%2fb ..%5cb ..\\b ..;/b %252e%252e/b %25252525252e./b %c0%ae%c0%ae/b \
                   ..%20/b x%00 ..%3f";
    for rest in escapes.split(' ') {
        assert!(!allows("x.com/a/**", &format!("GET /a/{rest}")), "{rest}");
    }
    for name in ["b%2Fc.txt", "b%252Fc.txt", "b;.txt", "b%3F.txt"] {
        assert!(!allows("x.com/a/*.txt", &format!("GET /a/{name}")), "{name}");
    }
    assert!(!allows("x.com/a/*/b", "GET /a//b"));
}

#[test]
fn a_host_is_narrowed_only_while_no_rule_opens_all_of_it() {
    let narrows = |rules| policy(rules).narrows(&host("a.x.com"), 443);
    assert!(narrows(&["GET a.x.com", "a.x.com:22", "b.x.com"]));
    assert!(!narrows(&["GET a.x.com", "*.x.com"]));
    assert!(policy(&["GET localhost:80", "*"]).narrows(&host("127.0.0.1"), 80));
}

#[test]
fn a_name_is_no_way_round_the_rules_of_its_address() {
    let reaches = |rules| {
        policy(rules).check_address(&host("x.com"), "10.0.0.5:443".parse().unwrap(), &[]).is_ok()
    };
    assert!(!reaches(&["x.com", "GET 10.0.0.5:443/a"]));
    assert!(reaches(&["GET x.com/a", "GET 10.0.0.5:443/a"]));
    assert!(reaches(&["GET x.com/a", "10.0.0.5:443"]));
}

#[test]
fn only_an_address_may_go_by_another_name_and_only_by_one_allowed_in_full() {
    let rules =
        policy(&["a.com", "b.com", "GET c.com", "localhost", "GET 10.0.0.5:443", "*.d.com"]);
    for (dialled, claimed, expected) in [
        ("a.com", "A.com.", true),
        ("a.com", "b.com", false),
        ("a.d.com", "b.d.com", false),
        ("localhost", "127.0.0.1", true),
        ("localhost", "a.com", true),
        ("localhost", "c.com", false),
        ("localhost", "e.com", false),
        ("10.0.0.5", "a.com", false),
    ] {
        let verdict = rules.check_asserted_host(
            &host(dialled),
            443,
            AssertedHost::HostHeader,
            Some(&host(claimed)),
        );
        assert_eq!(verdict.is_ok(), expected, "{claimed} at {dialled}");
    }
}

#[test]
fn a_registry_is_not_shared_for_downloads_but_a_strangers_server_is() {
    let is_shared = |rule: &str| rule.parse::<HostRule>().unwrap().is_shared_host();
    assert!(!is_shared("GET registry.npmjs.org"));
    assert!(!is_shared("POST registry.npmjs.org/-/npm/v1/security/**"));
    assert!(is_shared("PUT registry.npmjs.org/a") && is_shared("GET webhook.site"));
}

const PATH: &str = "(/|\\.|\\.\\.|%2e|%2F|%|25|a|;|\\*|\\\\){0,12}";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_path_that_is_sent_is_the_path_that_was_checked(written in PATH) {
        let path = RequestPath::new(&written);
        prop_assert_eq!(RequestPath::new(path.as_str()), path);
    }

    #[test]
    fn the_rule_that_a_refusal_names_can_be_written_and_lifts_it(method in "POST|PUT", written in PATH) {
        let path = RequestPath::new(&written);
        let check = |rule: &str| policy(&[rule]).check_request(&host("x.com"), 443, &method, &path).map(drop);
        let refusal = check("GET x.com").unwrap_err();
        prop_assert_eq!(check(&refusal.missing_rules()[0].to_string()), Ok(()));
    }
}
