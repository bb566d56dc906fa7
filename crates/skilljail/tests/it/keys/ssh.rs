//! `ssh-agent` logs in to allowed hosts, and to no others.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::thread;

use super::{Agent, BACKENDS, follow_advice, world_on};
use crate::harness::{Ran, World, binary, run};

/// Runs its arguments as `user`, whose account has the scratch home: ssh takes no notice of `HOME`.
const AS_USER: &str = r#"#!/bin/sh
exec unshare --map-root-user --mount sh -c \
    'mount --bind "$HOME/../passwd" /etc/passwd && exec unshare --map-user=1000 --map-group=1000 "$@"' - "$@"
"#;

/// A user whose key is in their agent, and is accepted by each [`Self::server`].
struct User {
    _agent: Agent,
    world: World,
}

impl User {
    fn on(backend: &str) -> Self {
        let world = world_on(backend);
        let home = world.home.display();
        world.write(
            "passwd",
            &format!("root:x:0:0::{home}:/bin/sh\nuser:x:1000:1000::{home}:/bin/sh\n"),
        );
        world.script("as-user", AS_USER);
        let agent = Agent::holding(&world, "id_ed25519");
        world.sh("cp ~/.ssh/id_ed25519.pub ~/.ssh/authorized_keys").ok();
        Self { _agent: agent, world }
    }

    /// Starts an sshd with a new key of this type, which the user knows by the alias `name`.
    fn server(&self, name: &str, key_type: &str) -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let setup = format!(
            "set -e; cd ..; ssh-keygen -qN '' -t {key_type} -f {name}
            echo \"[127.0.0.1]:{port} $(cat {name}.pub)\" >> ~/.ssh/known_hosts
            printf 'Host {name}\\n HostName 127.0.0.1\\n Port={port}\\n User user\\n' >> ~/.ssh/config
            printf 'HostKey %s\\nStrictModes no\\nSubsystem sftp internal-sftp\\n' $PWD/{name} > {name}.conf"
        );
        self.world.sh(&setup).ok();
        let mut sshd = self.world.command(self.world.root.join("as-user"));
        sshd.args(["/usr/sbin/sshd", "-i", "-f"]).arg(self.world.root.join(format!("{name}.conf")));
        thread::spawn(move || {
            for connection in listener.incoming().flatten().map(OwnedFd::from) {
                let mut child =
                    sshd.stdin(connection.try_clone().unwrap()).stdout(connection).spawn();
                sshd.stdin(std::process::Stdio::null()).stdout(std::process::Stdio::null());
                thread::spawn(move || child.as_mut().map(|child| child.wait()).is_ok());
            }
        });
        port
    }

    fn outside(&self, script: &str) -> Ran {
        run(self.world.command(self.world.root.join("as-user")).args(["bash", "-ec", script]))
    }

    fn jailed(&self, script: &str) -> Ran {
        let mut command = self.world.command(self.world.root.join("as-user"));
        command.arg(binary("skilljail")).args(["run", "--skill", "s", "--", "bash", "-ec", script]);
        run(&mut command)
    }

    fn grant(&self, port: u16) {
        self.world.skilljail(&["grant", "s", "use", "ssh-agent", "--yes"]).ok();
        self.world.skilljail(&["grant", "s", "net", &format!("127.0.0.1:{port}"), "--yes"]).ok();
    }
}

#[test]
fn one_round_of_advice_lets_git_ssh_and_scp_log_in() {
    for backend in BACKENDS {
        let user = User::on(backend);
        let (world, port) = (&user.world, user.server("forge", "ed25519"));
        let setup = "git init -q --bare ~/served; git remote add origin forge:served
            ssh-keygen -qHf ~/.ssh/known_hosts; ssh forge true";
        user.outside(setup).ok();
        let push = "git push -q origin main";
        let refused = user.jailed(push);
        refused.fails().never_says("~/.ssh");
        let expected = ["use ssh-agent".into(), format!("net 127.0.0.1:{port}")];
        assert_eq!(follow_advice(world, &refused), expected, "{refused}");

        let work = format!("{push}; git fetch -q; scp a forge:copy; ssh forge cat copy");
        assert_eq!(user.jailed(&work).ok().never_says("skilljail:").stdout, "1\n");
        world.sh("git -C ~/served log --format=%s main").says("one");
        world.skilljail(&["audit"]).says(&format!("SSH 127.0.0.1:{port} (a login as user"));
    }
}

#[test]
fn a_server_whose_key_is_not_an_allowed_hosts_gets_no_login() {
    let user = User::on("native");
    let (allowed, other) = (user.server("forge", "ed25519"), user.server("other", "ed25519"));
    user.grant(allowed);
    user.jailed("ssh forge true").ok();
    user.outside("ssh other echo in").says("in");
    user.jailed("ssh other true").fails().says(&format!("may not connect to 127.0.0.1:{other}"));

    // The other server now answers at the allowed address, as it would behind a relay.
    user.world.sh("cp ../other.conf ../forge.conf").ok();
    let trusting = "ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o BatchMode=yes forge true";
    user.outside(trusting).ok();
    user.jailed(trusting).fails().says("Permission denied").says("for any host in net.allow");
}

#[test]
fn rsa_ecdsa_and_certified_host_keys_are_recognised_and_a_revoked_one_is_not() {
    let user = User::on("native");
    for (name, key_type) in [("r", "rsa -b 2048"), ("p256", "ecdsa"), ("p384", "ecdsa -b 384")] {
        user.grant(user.server(name, key_type));
    }
    let port = user.server("certified", "ed25519");
    user.grant(port);
    let certify = format!(
        "cd ..; ssh-keygen -qN '' -t ed25519 -f ca; ssh-keygen -qs ca -hI id -n 127.0.0.1 certified.pub
        echo HostCertificate $PWD/certified-cert.pub >> certified.conf; sed -i '$d' ~/.ssh/known_hosts
        echo \"@cert-authority [127.0.0.?]:{port} $(cat ca.pub)\" >> ~/.ssh/known_hosts"
    );
    user.outside(&certify).ok();
    user.jailed("for host in r p256 p384 certified; do ssh $host true; done")
        .ok()
        .never_says("skilljail:");

    user.outside("echo \"@revoked * $(cat ../p256.pub)\" >> ~/.ssh/known_hosts").ok();
    user.jailed("ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o BatchMode=yes p256 true")
        .fails()
        .says("for any host in net.allow");
}

#[test]
fn the_jail_gets_the_harmless_settings_and_no_private_key() {
    let user = User::on("native");
    user.grant(user.server("forge", "ed25519"));
    let setup = "mkdir ~/.ssh/conf.d; mv ~/.ssh/config ~/.ssh/conf.d/a; echo 'Include conf.d/*' > ~/.ssh/config
        printf 'SetEnv A=made-up\\nIdentityFile ~/.ssh/id_ed25519\\nIdentitiesOnly yes\\nMatch exec \"true made-up\"\\nUser x\\n' >> ~/.ssh/conf.d/a
        cat ~/.ssh/id_ed25519 ~/.ssh/conf.d/a; ssh -A forge ssh-add -l";
    user.outside(setup).ok().says("PRIVATE KEY").says("made-up").says("mine (ED25519)");
    user.jailed("ssh forge true; cat /run/skilljail/ssh/*")
        .ok()
        .says("Host forge")
        .never_says("made-up")
        .never_says("PRIVATE KEY")
        .never_says("skilljail:");
    user.jailed("cat ~/.ssh/id_ed25519").fails().says("stays unread").never_says("grant s read");
    user.jailed("ssh -A forge ssh-add -l").fails().says("not forwarded").never_says("mine");
}

#[test]
fn the_agent_signs_only_a_login_to_the_session_that_an_allowed_host_has_signed() {
    let user = User::on("native");
    let (world, port) = (&user.world, user.server("forge", "ed25519"));
    world.write("project/requests.py", include_str!("agent_requests.py"));
    let setup = "cp ../forge.pub host.pub; cp ~/.ssh/id_ed25519.pub user.pub
        ssh-add ../forge; python3 requests.py prepare; ssh-add -d ../forge";
    user.outside(setup).ok();
    user.jailed("SSH_AUTH_SOCK=/run/jail/ssh-agent ssh-add -l").fails().says("use ssh-agent");

    world.skilljail(&["grant", "s", "use", "ssh-agent", "--yes"]).ok();
    assert_eq!(user.jailed("python3 requests.py").ok().stdout, "");
    user.grant(port);
    assert_eq!(user.jailed("python3 requests.py").ok().stdout, "login bound-login ");
    assert_eq!(
        user.outside("python3 requests.py").ok().stdout,
        "login bound-login unbound other-session other-host forged forwarded text remove lock "
    );
}

#[test]
fn git_prefers_ssh_to_https_as_the_user_does_once_it_can_log_in() {
    let world = world_on("native");
    world.sh("git config --global url.git@forge.test:.insteadOf https://forge.test/").ok();
    let url = || world.jailed("s", "git ls-remote --get-url https://forge.test/a").stdout;
    world.skilljail(&["grant", "s", "use", "ssh-agent", "--yes"]).ok();
    assert_eq!(url(), "https://forge.test/a\n");
    world.skilljail(&["grant", "s", "net", "forge.test:22", "--yes"]).ok();
    assert_eq!(url(), "git@forge.test:a\n");
}

#[test]
fn the_advice_for_a_named_host_has_its_port() {
    let user = User::on("native");
    let direct = format!("{} run --skill s -- ssh git@forge.test", binary("skilljail").display());
    for ran in [user.outside(&direct), user.jailed("git fetch git@forge.test:a")] {
        ran.fails().says("grant s use ssh-agent").says("grant s net forge.test:22 ");
        ran.never_says("net forge.test --here");
    }
}
