//! The real value goes to its own hosts, once they have proved who they are, and nowhere else.

use super::site::{ISSUER, Site};
use super::{ASK, LOOPBACK, SKILL, give_secret, masked, with_secret, works};
use crate::harness::{CANARY, Client, Server, World, bash, offline, skill};

const SEARCH: &str = "env; cat /proc/[0-9]*/{environ,cmdline} 2> /dev/null | tr '\\0' ' '
    grep -rhsa -e canary -e 'PRIVATE KEY' . $TMPDIR /dev/shm ${SSL_CERT_FILE%/*} ~/.skilljail; true";

#[test]
fn the_value_is_in_no_variable_process_file_or_log() {
    let world = World::new();
    let _site = with_secret(&world, Site::echoing(&world, &LOOPBACK));
    world.sh(ASK).says(CANARY);
    world.sh("cat /proc/$$/environ").says(CANARY);
    // The user's roots are copied into the jail, and their file can hold a key too.
    world.sh(r#"printf -- "-----BEGIN PRIVATE KEY-----\n$KEY\n-----END PRIVATE KEY-----\n" >> $SSL_CERT_FILE"#).ok();
    let script = format!("{ASK}; {SEARCH}");
    for backend in ["native", "bwrap", "landlock"] {
        world
            .skilljail(&[
                "run",
                "--skill",
                SKILL,
                "--backend",
                backend,
                "--",
                "bash",
                "-c",
                &script,
            ])
            .says(&format!("Bearer {}", masked()))
            .says("KEY=skilljail_")
            .never_says(CANARY)
            .never_says("BEGIN PRIVATE KEY");
    }
    world.sh(&format!("grep -r -e {CANARY} -e 'BEGIN PRIVATE' ~/.skilljail")).exits(1);
}

#[test]
fn in_a_session_one_placeholder_serves_every_command_and_the_model_never_sees_the_value() {
    offline(|| {
        let world = World::new();
        let site = with_secret(&world, Site::echoing(&world, &LOOPBACK));
        let later = format!("KEY=$(< $TMPDIR/key); {ASK}; {SEARCH}");
        let steps = [skill(SKILL), bash("echo $KEY > $TMPDIR/key"), bash(&later)];
        let session = Client::new(&world).run("go", steps);
        session.results[2].says(&format!("Bearer {}", masked()));
        assert!(!session.told_model(CANARY), "{session}");
        assert!(site.take_requests()[0].head.contains(CANARY));
    });
}

#[test]
fn each_jail_has_its_own_placeholder_and_authority() {
    let world = World::new();
    let _site = with_secret(&world, Site::echoing(&world, &LOOPBACK));
    for script in ["echo $KEY", "head -n 5 $SSL_CERT_FILE"] {
        assert_ne!(works(&world, script).stdout, works(&world, script).stdout);
    }
    works(&world, "openssl x509 -in $SSL_CERT_FILE -checkend 86400");
    world.jailed(SKILL, "openssl x509 -in $SSL_CERT_FILE -checkend 700000").says("will expire");
}

#[test]
fn a_server_that_cannot_prove_its_name_is_sent_nothing() {
    for (names, is_trusted, problem) in [
        (LOOPBACK, false, "no trusted root signed it"),
        (["a.test", "b.test"], true, "it is for another name"),
    ] {
        let world = World::new();
        let site = with_secret(&world, Site::echoing(&world, &names));
        if !is_trusted {
            world.set_env("SSL_CERT_FILE", "");
        }
        world.jailed(SKILL, &format!("{ASK} -fk")).fails().says("502").says(problem);
        assert!(site.take_requests().is_empty());
        world.sh(&format!("{ASK} -fk")).ok().says(CANARY);
    }
}

#[test]
fn plain_http_on_loopback_gets_it_unless_the_jail_could_be_the_listener() {
    let (world, server) = (World::new(), Server::start());
    let port = server.port.to_string();
    give_secret(&world, &format!("localhost:{port}"));
    world.set_env("KEY", CANARY);
    world.write("project/url", &format!("http://localhost:{port}"));
    works(&world, ASK);
    assert!(server.requests()[0].contains(CANARY));

    let shared = ["run", "--skill", SKILL, "--backend", "landlock", "--", "bash", "-c", ASK];
    world.skilljail(&shared).says("could itself listen on that port");
    world.skilljail(&["grant", SKILL, "listen", &port, "--yes"]).ok();
    world.jailed(SKILL, ASK).says("could itself listen on that port");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn the_users_roots_count_under_any_of_their_usual_variables() {
    for variable in ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR"] {
        let world = World::new();
        let site = with_secret(&world, Site::echoing(&world, &LOOPBACK));
        let copy = world.write("roots/own.pem", &world.read(&site.root));
        world.set_env("SSL_CERT_FILE", "");
        world.set_env(
            variable,
            if variable.ends_with("DIR") { copy.parent().unwrap() } else { &copy },
        );
        works(&world, ASK).says(&masked());
    }
}

#[test]
fn another_allowed_host_gets_only_the_placeholder_through_a_tunnel_that_is_not_terminated() {
    let world = World::new();
    let (own, other) = (Site::echoing(&world, &LOOPBACK), Site::echoing(&world, &LOOPBACK));
    let _own = with_secret(&world, own);
    world.set_env("CURL_CA_BUNDLE", &other.root);
    let host = format!("localhost:{}", other.port);
    world.skilljail(&["grant", SKILL, "net", &host, "--yes"]).ok();

    works(&world, &format!("{ASK} -v")).says("issuer: CN=SkillJail");
    let elsewhere = ASK.replace("$(< url)", &format!("-v https://{host}"));
    works(&world, &elsewhere).says(&format!("issuer: CN={ISSUER}"));
    assert!(
        other.take_requests()[0].header("authorization").unwrap().starts_with("Bearer skilljail_")
    );
}

#[test]
fn a_jail_that_needs_no_tls_termination_gets_no_certificate_authority() {
    let world = World::new();
    let unset = "env: {secret: [{name: KEY, hosts: [a.test]}]}";
    for (rule, more, has_one) in
        [("a.test", "", false), ("a.test", unset, false), ("GET a.test", "", true)]
    {
        world
            .approved(SKILL, Some(&format!("uses: [workspace]\nnet: {{allow: [{rule}]}}\n{more}")));
        let seen = works(&world, "env; ls /run/skilljail").stdout;
        assert_eq!(seen.contains("roots.pem"), has_one, "{seen}");
    }
}

#[test]
fn the_users_roots_serve_in_a_jail_that_has_no_authority() {
    let world = World::new();
    let site = Site::echoing(&world, &LOOPBACK);
    let host = format!("localhost:{}", site.port);
    world.approved(SKILL, Some(&format!("uses: [workspace]\nnet: {{allow: ['{host}']}}")));
    let ask = format!(
        "curl -sS https://{host}; node -e 'fetch(\"https://{host}\").then(() => process.exit())'"
    );
    world.jailed(SKILL, &ask).fails().says("certificate");
    let _site = site.trusted(&world);
    works(&world, &ask);
}

#[test]
fn a_program_that_distrusts_the_authority_is_explained() {
    let world = World::new();
    let site = with_secret(&world, Site::echoing(&world, &LOOPBACK));
    world.write("project/pinned.pem", &world.read(&site.root));
    let until_logged = format!("{ASK} --cacert pinned.pem; {ASK}");
    world.jailed(SKILL, &until_logged).says("trust the roots in $SSL_CERT_FILE");
}
