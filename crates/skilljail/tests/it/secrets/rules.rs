//! Method, path and host rules over TLS, through the HTTP proxy and through a direct connection.

use serde_json::json;

use super::site::{Request, Site};
use super::{SKILL, works};
use crate::harness::{Client, World, offline, skill, tool};

const ROUTES: [&str; 2] = ["curl -sS", "curl -sS --noproxy '*'"];

fn allowing(rules: &str) -> (World, Site) {
    let world = World::new();
    world.approved(SKILL, Some(&format!("uses: [workspace]\nnet: {{allow: [{rules}]}}")));
    let site = Site::echoing(&world, &["api.test", "other.test"]).behind_every_name(&world);
    (world, site)
}

#[test]
fn each_request_of_a_kept_alive_connection_is_judged_on_its_normal_path() {
    offline(|| {
        let (world, site) = allowing("GET api.test/simple/**");
        let script = |curl: &str| {
            let options = curl
                .replace("curl", "--path-as-is -o /dev/null -w '%{http_code}:%{num_connects} '");
            let requests =
                ["simple/a", "simple/../upload", "simple/b -X DELETE", "x/../simple/%63"];
            let each = requests.map(|request| format!("{options} https://api.test/{request}"));
            format!("curl {}", each.join(" --next "))
        };
        world.sh(&script(ROUTES[0])).says("200:1 200:0 200:0 200:0");
        site.take_requests();
        for curl in ROUTES {
            world
                .jailed(SKILL, &script(curl))
                .says("200:1 403:0 403:0 200:0")
                .says("may not download from api.test/upload")
                .says("skilljail grant s net 'DELETE api.test/simple/b'");
            let seen = site.take_requests();
            assert_eq!(
                Vec::from_iter(seen.iter().map(Request::line)),
                ["GET /simple/a", "GET /simple/c"]
            );
            assert_eq!(seen[0].connection, seen[1].connection);
        }
        world.skilljail(&["audit", "--json"]).says("\"DELETE\"").never_says("simple/b\"");
        world.skilljail(&["grant", SKILL, "net", "DELETE api.test/simple/b", "--yes"]).ok();
        works(&world, "curl -fsS -X DELETE https://api.test/simple/b");
    });
}

#[test]
fn domain_fronting_by_host_header_or_sni_is_refused() {
    offline(|| {
        let by_header = "-f -H 'Host: other.test' https://api.test/";
        let by_name = "--connect-to other.test:443:api.test:443 https://other.test/";
        for (rule, attack, reason) in [
            ("GET api.test", by_header, "the Host header names another host"),
            ("GET api.test", by_name, "(SNI) names another host"),
            ("api.test", by_name, "(SNI) names another host"),
        ] {
            let (world, site) = allowing(rule);
            for curl in ROUTES {
                world.jailed(SKILL, &format!("{curl} {attack}")).fails().says(reason);
            }
            assert!(site.take_requests().is_empty());
            world.sh(&format!("curl -sS {attack}")).ok().says("Host: other.test");
        }
    });
}

#[test]
fn web_fetch_obeys_methods_and_paths() {
    offline(|| {
        let world = World::new();
        world.approved(SKILL, Some("net: {allow: [GET docs.test/guide/**, POST api.test]}"));
        let urls = ["docs.test/guide/a?b", "docs.test/guide/%2e%2e/admin", "api.test/"];
        let fetches = urls.map(|url| {
            tool("WebFetch", json!({"url": format!("https://{url}"), "prompt": "read"}))
        });
        let session = Client::new(&world).run("go", [skill(SKILL)].into_iter().chain(fetches));
        // Offline, an allowed call gets as far as the network and fails there.
        session.results[1].never_says("skilljail");
        session.results[2].says("skilljail request net 'GET docs.test/admin'");
        session.results[3].says("may not download from api.test/");
    });
}
