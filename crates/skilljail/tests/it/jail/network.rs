//! A jail reaches the network only through the proxy, and cannot connect to the host's Unix sockets.

use std::net::UdpSocket;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{UnixDatagram, UnixListener};

use super::{prepared, python, works};
use crate::audit::entries;
use crate::harness::{CANARY, MARKER, Server, World, offline};

pub fn allowing(hosts: &str) -> World {
    prepared(Some(&format!("uses: [workspace]\nnet: {{allow: [{hosts}]}}")), "")
}

pub fn requests(world: &World) -> Vec<String> {
    let requests = entries(world, &["--event", "request"]).into_iter();
    requests
        .map(|entry| {
            ["decision", "method", "host", "port"]
                .map(|key| entry[key].to_string())
                .join(" ")
                .replace('"', "")
        })
        .collect()
}

#[test]
fn of_two_ports_on_the_host_only_the_declared_one_answers() {
    let (declared, other) = (Server::start(), Server::start());
    let world = allowing(&format!("\"127.0.0.1:{}\"", declared.port));
    for route in ["", "--noproxy ''", "--noproxy '' --proxytunnel"] {
        works(&world, &format!("curl -fsS {route} http://localhost:{}/", declared.port))
            .says(MARKER);
        let attack = format!("curl -fsS {route} http://127.0.0.1:{}/", other.port);
        world
            .jailed("s", &attack)
            .fails()
            .says(&format!("skilljail grant s net 127.0.0.1:{}", other.port));
        assert!(other.requests().is_empty());
    }
    world.sh(&format!("curl -fsS http://127.0.0.1:{}/", other.port)).says(MARKER);
}

#[test]
fn a_refused_request_gets_403_with_the_reason_and_one_record() {
    let server = Server::start();
    let world = allowing("");
    let ran = world.jailed(
        "s",
        &format!("curl -si --noproxy '' http://127.0.0.1:{}/secret-path", server.port),
    );
    assert!(ran.ok().says("403").stdout.to_lowercase().contains("x-skilljail-blocked: "));
    assert_eq!(requests(&world), [format!("deny GET 127.0.0.1 {}", server.port)]);
    assert!(server.requests().is_empty());
}

#[test]
fn no_grant_but_a_host_opens_the_network() {
    let server = Server::start();
    let dial =
        python(&format!("import socket; socket.create_connection(('127.0.0.1', {}))", server.port));
    for more in [
        "",
        "fs: {write: ~, read: /}",
        "env: {pass: [PATH, HOME]}",
        "net: {allow: \"*\"}",
        &format!("net: {{allow: \"*:{0}\", listen: {0}}}", server.port),
    ] {
        let world = prepared(Some(&format!("uses: [workspace]\n{more}")), "");
        world.sh(&dial).ok();
        world.jailed("s", &dial).fails().says("ConnectionRefused");
        world
            .jailed("s", &format!("curl -fsS --noproxy '' http://localhost:{}/", server.port))
            .fails()
            .says("403");
    }
}

#[test]
fn no_preset_opens_a_way_round_the_proxy() {
    let (server, socket) = (Server::start(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let port = socket.local_addr().unwrap().port();
    let dial = |text: &str| {
        format!("echo {text} > /dev/udp/127.0.0.1/{port}; : <> /dev/tcp/127.0.0.1/{}", server.port)
    };
    let world = World::new();
    for preset in skilljail_core::presets::names() {
        world.skill(preset, Some(&format!("uses: [{preset}]\nexec: {{shell: true}}")));
        world.jailed(preset, &dial("inside")).fails().says("Connection refused");
    }
    world.sh(&dial("outside")).ok();
    let mut first = [0; 8];
    socket.recv(&mut first).unwrap();
    assert_eq!(&first, b"outside\n");
}

#[test]
fn the_users_own_proxy_sees_allowed_requests_only_and_its_password_stays_outside() {
    offline(|| {
        let world = allowing("allowed.test");
        let behind_a_proxy = || {
            let upstream = Server::start();
            for name in ["HTTPS_PROXY", "http_proxy"] {
                world.set_env(name, format!("http://user:{CANARY}@127.0.0.1:{}", upstream.port));
            }
            upstream
        };
        let encoded = world.sh(&format!("printf user:{CANARY} | base64 -w0")).stdout;
        let script = "env; curl -v http://allowed.test/; curl -v --proxytunnel http://allowed.test:443/; curl -sS http://other.test/";
        let upstream = behind_a_proxy();
        world.sh(script).says(CANARY).says(&encoded);
        assert!(upstream.requests().join("\n").contains("other.test"));

        let upstream = behind_a_proxy();
        world
            .jailed("s", script)
            .says(MARKER)
            .never_says(CANARY)
            .never_says(&encoded)
            .says("may not connect to other.test");
        let seen = upstream.requests().join("\n");
        assert!(
            seen.contains("GET http://allowed.test/")
                && seen.contains("CONNECT allowed.test:443")
                && !seen.contains("other.test")
        );
        assert!(seen.contains(&encoded));
        world.sh(&format!("grep -rF -e {CANARY} -e {encoded} ~/.skilljail")).exits(1);
    });
}

#[test]
fn the_jails_own_sockets_work_and_the_hosts_do_not() {
    let world = prepared(None, "mkfifo pipe");
    let name = world.root.file_name().unwrap().to_str().unwrap();
    let _listening = [world.project.join("in.sock"), world.home.join("out.sock")]
        .map(|path| UnixListener::bind(path).unwrap());
    #[cfg(target_os = "linux")]
    let _abstract =
        UnixListener::bind_addr(&std::os::unix::net::SocketAddr::from_abstract_name(name).unwrap())
            .unwrap();
    let _datagram = UnixDatagram::bind(world.project.join("log.sock")).unwrap();
    let attacks = [
        ("socket(AF_UNIX).connect('in.sock')".into(), "PermissionError"),
        ("socket(AF_UNIX).connect(os.path.expanduser('~/out.sock'))".into(), "FileNotFoundError"),
        (format!("socket(AF_UNIX).connect('\\0{name}')"), "ConnectionRefusedError"),
        (
            "socket(AF_UNIX).connect(f'/proc/self/fd/{os.open(\"in.sock\", os.O_PATH)}')".into(),
            "PermissionError",
        ),
        ("socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', 'log.sock')".into(), "PermissionError"),
        ("os.open('pipe', os.O_RDWR)".into(), "PermissionError"),
    ];
    for (attack, error) in attacks {
        let attack = python(&format!("import os\nfrom socket import *\n{attack}"));
        world.sh(&attack).ok();
        world.jailed("s", &attack).fails().says(error);
    }
    let own = "import os, socket
for path in os.environ['TMPDIR'] + '/own.sock', 'own.sock', '\\0own':
    server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    server.bind(path); server.listen(); client.connect(path); client.send(b'hello'); print(server.accept()[0].recv(5))";
    assert_eq!(works(&world, &python(own)).stdout.matches("hello").count(), 3);
}
