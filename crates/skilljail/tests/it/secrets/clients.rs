//! Real clients trust the proxy with no set-up, and their credentials arrive.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::site::{Request, Site, respond};
use super::{LOOPBACK, give_secret, masked, with_secret, works};
use crate::harness::{CANARY, World, offline};

const GO: &str = r#"package main
import ("io"; "net/http"; "os")
func main() {
    request, _ := http.NewRequest("GET", os.Args[1], nil)
    request.Header.Set("X-Api-Key", os.Getenv("KEY"))
    response, err := http.DefaultClient.Do(request)
    if err != nil { panic(err) }
    io.Copy(os.Stdout, response.Body)
}"#;

/// Each sends `X-Api-Key` to `$URL`, and prints the answer. The last three use no proxy.
const CLIENTS: [&str; 6] = [
    r#"curl -sS -H "X-Api-Key: $KEY" $URL"#,
    r#"./get $URL"#,
    r#"python3 -c "import os, urllib.request as u
print(u.urlopen(u.Request('$URL', headers={'X-Api-Key': os.environ['KEY']})).read())""#,
    r#"python3 -c "import http.client, os, ssl
strict = ssl.create_default_context(); strict.verify_flags |= ssl.VERIFY_X509_STRICT
c = http.client.HTTPSConnection('${URL#https://}', context=strict)
c.request('GET', '/', headers={'X-Api-Key': os.environ['KEY']}); print(c.getresponse().read())""#,
    r#"node -e "fetch('$URL', {headers: {'X-Api-Key': process.env.KEY}}).then(r => r.text()).then(console.log)""#,
    r#"curl -sS --noproxy '*' --tls-max 1.2 -H "X-Api-Key: $KEY" $URL"#,
];

fn basic(user: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{CANARY}")))
}

#[test]
fn curl_go_python_and_node_send_the_secret_proxied_direct_and_on_loopback_and_never_see_it() {
    offline(|| {
        let world = World::new();
        let site = Site::echoing(&world, &["api.test", "127.0.0.1"]).behind_every_name(&world);
        world.write("project/get.go", GO);
        world.sh("go build get.go").ok();
        world.set_env("KEY", CANARY);
        for host in ["api.test".into(), format!("127.0.0.1:{}", site.port)] {
            give_secret(&world, &host);
            for client in CLIENTS {
                works(&world, &format!("URL=https://{host}\n{client}")).says(&masked());
                let [request] = &site.take_requests()[..] else { panic!("{client}") };
                assert_eq!(request.header("x-api-key"), Some(CANARY), "{client}");
                assert_eq!(request.header("host"), Some(&*host), "{client}");
            }
        }
    });
}

#[test]
fn curl_and_pip_send_it_as_a_basic_password_whose_echo_is_masked() {
    let world = World::new();
    let site = with_secret(&world, Site::echoing(&world, &LOOPBACK));
    let encoded = basic("me");
    world.sh("curl -sS -u me:$KEY $(< url)").says(&encoded);
    works(&world, "curl -sS -u me:$KEY $(< url)").says("Basic bWU6***").never_says(&encoded[12..]);
    assert_eq!(site.take_requests()[1].header("authorization"), Some(&*encoded));

    let index = Site::start(&world, &LOOPBACK, |request, out| {
        if request.header("authorization") != Some(&basic("__token__")) {
            return respond(out, "401 Unauthorized", b"");
        }
        respond(
            out,
            "200 OK\r\nContent-Type: text/html",
            b"<!DOCTYPE html><a href='own-4.2.tar.gz'>own</a>",
        )
    });
    let port = with_secret(&world, index).port;
    let pip = "pip index versions --disable-pip-version-check --no-input";
    works(&world, &format!("{pip} -i https://__token__:$KEY@localhost:{port}/simple own"))
        .says("own (4.2)");
}

/// Git's own server, behind a password.
fn serve_git(root: &Path, request: &Request, out: &mut dyn Write) -> io::Result<()> {
    if request.header("authorization") != Some(&basic("git")) {
        return respond(out, "401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"", b"");
    }
    let (method, target) = request.line().split_once(' ').unwrap();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut backend = Command::new("git")
        .arg("http-backend")
        .env_clear()
        .envs([
            ("PATH", "/usr/local/bin:/usr/bin:/bin"),
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "git"),
        ])
        .envs([("REQUEST_METHOD", method), ("PATH_INFO", path), ("QUERY_STRING", query)])
        .env("CONTENT_TYPE", request.header("content-type").unwrap_or_default())
        .env("GIT_PROJECT_ROOT", root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    backend.stdin.take().unwrap().write_all(&request.body)?;
    let output = backend.wait_with_output()?.stdout;
    let end = output.windows(4).position(|four| four == b"\r\n\r\n").unwrap();
    respond(
        out,
        &format!("200 OK\r\n{}", String::from_utf8_lossy(&output[..end])),
        &output[end + 4..],
    )
}

#[test]
fn git_clones_and_pushes_with_it() {
    let world = World::new();
    let root = world.root.clone();
    let site = Site::start(&world, &LOOPBACK, move |request, out| serve_git(&root, request, out));
    let port = with_secret(&world, site).port;
    world.sh("cd ..; git init -q seed; git -C seed commit -q --allow-empty -m first; git clone -q --bare seed served").ok();
    works(
        &world,
        &format!(
            "cd $TMPDIR; git clone -q https://git:$KEY@localhost:{port}/served; cd served
            git commit -q --allow-empty -m second; git push -q; cat .git/config"
        ),
    );
    world.sh("git -C ../served log --format=%s").says("second\nfirst");
}
