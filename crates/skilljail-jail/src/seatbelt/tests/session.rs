//! What a command is given to work with: its output, its temp directory and the user's keys.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use skilljail_broker::protocol::Message;
use skilljail_core::backend::Backend;
use skilljail_core::keys::{KeyService, SSH_CONFIG};

use super::evaluator::Sandbox;
use super::launch::{SANDBOX_EXEC, Setup, eventually, no_log, with_setup};
use crate::fixture::Home;
use crate::seatbelt::output::Output;
use crate::seatbelt::{key_sockets, short_paths, tunnel};

#[test]
fn an_output_file_becomes_a_pipe_and_is_whole_and_in_order_when_its_command_ends() {
    with_setup(Setup::default(), SANDBOX_EXEC, no_log, |jail, _| {
        let script = "test -p /dev/stdout && echo 0 >&2 && seq 200000 && echo end >&2";
        let expected = String::from_iter((0..=200_000).map(|number| format!("{number}\n")));
        assert!(jail.output(0, script) == expected + "end\n");

        assert_eq!(jail.output(1, "(until [ -e go ]; do sleep 0.01; done; echo late) &"), "");
        jail.home.write("project/go", "");
        eventually(|| fs::read(jail.home.path.join("output-1")).unwrap() == b"late\n");
    });
}

#[test]
fn a_relayed_file_keeps_to_the_limit_on_a_files_size() {
    let home = Home::new();
    let path = home.write("output", "123");
    let mut streams: [OwnedFd; 1] = [File::options().append(true).open(&path).unwrap().into()];
    Output::relay(&mut streams, Some(10)).unwrap();
    let [pipe] = streams.map(File::from);
    eventually(|| (&pipe).write_all(b"xxxx").is_err());
    assert_eq!(fs::read_to_string(path).unwrap(), "123xxxxxxx");
}

#[test]
fn tmpdir_is_short_enough_for_a_socket_and_its_link_goes_when_it_dangles() {
    let home = Home::new();
    let plans = [(); 2].map(|()| home.plan("uses: [workspace]", Backend::Seatbelt));
    let link =
        short_paths::shorten(&plans[0], &plans[0].private_dirs.as_ref().unwrap().tmp).unwrap();
    for (plan, is_kept) in plans.iter().zip([true, false]) {
        let _scratch = plan.create_scratch().unwrap();
        short_paths::create(plan).and_then(|()| short_paths::create(plan)).unwrap();
        assert_eq!(link.is_symlink(), is_kept);
    }

    with_setup(Setup::default(), SANDBOX_EXEC, no_log, |jail, _| {
        let said = jail.output(0, "echo $TMPDIR $MAC_CHROMIUM_TMPDIR $NODE_USE_ENV_PROXY");
        let [tmp, chromiums, "1"] = Vec::from_iter(said.split_whitespace())[..] else {
            panic!("{said}")
        };
        assert!(tmp == chromiums && tmp.len() - jail.home.path.as_os_str().len() <= 26, "{tmp}");
        assert_eq!(fs::canonicalize(tmp).unwrap(), *jail.plan.private_dirs.as_ref().unwrap().tmp);
        let sandbox = Sandbox::of(&jail.plan, false);
        assert!(
            !sandbox.allows("file-write-unlink", tmp) && !sandbox.allows("file-write-create", tmp)
        );
    });
}

#[test]
fn a_key_socket_leads_to_the_connection_that_the_supervisor_gives() {
    let setup = Setup { manifest: "uses: [workspace, git-sign]", ..Setup::default() };
    with_setup(setup, SANDBOX_EXEC, no_log, |jail, _| {
        let path = jail.output(0, "printf %s $SKILLJAIL_GIT_SIGN_SOCKET$SSH_AUTH_SOCK");
        let real = fs::canonicalize(&path).unwrap();
        let sandbox = Sandbox::of(&jail.plan, false);
        assert!(
            sandbox.allows("network-outbound", &real)
                && !sandbox.allows("file-write-unlink", &real)
        );
        let other = Sandbox::of(&jail.home.plan("uses: [git-sign]", Backend::Seatbelt), false);
        assert!(!other.allows("network-outbound", &real));

        for is_served in [false, true] {
            let mut client = UnixStream::connect(&path).unwrap();
            let (asked, _) = jail.events.receive().unwrap().unwrap();
            assert!(matches!(asked, Message::KeyService(KeyService::GitSign)));
            let (mut service, theirs) = UnixStream::pair().unwrap();
            jail.events.send(&(), is_served.then(|| theirs.as_fd()).as_slice()).unwrap();
            if is_served {
                client
                    .write_all(b"commit")
                    .and(client.shutdown(std::net::Shutdown::Write))
                    .unwrap();
                assert_eq!(std::io::read_to_string(&service).unwrap(), "commit");
                service.write_all(b"signature").unwrap();
            }
            drop((service, theirs));
            let expected = if is_served { "signature" } else { "" };
            assert_eq!(std::io::read_to_string(client).unwrap(), expected);
        }
    });
}

#[test]
fn ssh_gets_the_jails_config_and_the_proxy_unless_the_jail_has_no_shell() {
    let provided = vec![(SSH_CONFIG.into(), "Host alias\nHostName example.com\n".into())];
    let setup = Setup { manifest: "uses: [workspace, ssh-agent]", provided, ..Setup::default() };
    with_setup(setup, SANDBOX_EXEC, no_log, |jail, _| {
        let settings = jail.output(0, "test -S $SSH_AUTH_SOCK && ssh -G alias");
        assert!(
            settings.contains("hostname example.com") && settings.contains(tunnel::VERB),
            "{settings}"
        );
        let no_shell = jail.home.plan("uses: [ssh-agent]", Backend::Seatbelt);
        assert_eq!(key_sockets::path(&no_shell, KeyService::SshAgent), None);
    });
}

#[test]
fn the_tunnel_logs_in_to_the_proxy_and_loses_nothing_that_follows_its_answer() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://skilljail:word@{}", proxy.local_addr().unwrap());
    let serving = std::thread::spawn(move || {
        ["200 OK\r\n\r\nSSH-2.0", "403 Forbidden\r\n\r\n"].map(|answer| {
            let (mut client, _) = proxy.accept().unwrap();
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let request = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            client.write_all(format!("HTTP/1.1 {answer}").as_bytes()).unwrap();
            request
        })
    });
    let mut greeting = String::new();
    tunnel::connect(&url, "::1", "22").unwrap().read_to_string(&mut greeting).unwrap();
    assert_eq!(greeting, "SSH-2.0");
    assert!(tunnel::connect(&url, "a.test", "22").unwrap_err().to_string().contains("403"));
    let [request, _] = serving.join().unwrap();
    assert_eq!(request[0], "CONNECT [::1]:22 HTTP/1.1");
    assert_eq!(request[2], "Proxy-Authorization: Basic c2tpbGxqYWlsOndvcmQ=");
}
