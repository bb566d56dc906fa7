//! The debug log, which users attach to bug reports.

use std::sync::Mutex;

use crate::harness::{OK, SECRET, Setup, one_host};
use crate::peer::status;

/// The logger is global, so this also collects the lines of tests that run at the same time.
struct Lines(Mutex<String>);

static LINES: Lines = Lines(Mutex::new(String::new()));

impl log::Log for Lines {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        *self.0.lock().unwrap() += &format!("{}\n", record.args());
    }

    fn flush(&self) {}
}

#[test]
fn each_decision_is_logged_with_its_destination_and_nothing_else_of_the_request() {
    log::set_logger(&LINES).unwrap();
    log::set_max_level(log::LevelFilter::Debug);
    let setup = Setup { allow: &["GET localhost:71"], secret: Some("localhost:71"), ..one_host() };
    let proxy = setup.start();
    for (method, port, expected) in [("GET", 71, 200), ("PUT", 71, 403), ("GET", 72, 403)] {
        let mut client = proxy.client();
        client.send(&format!(
            "{method} http://localhost:{port}/private-path?private-query HTTP/1.1\n\
             X-Private: private-header\nX-Api-Key: {}\n\n",
            proxy.placeholder
        ));
        if expected == 200 {
            let mut server = proxy.server();
            assert!(server.message().contains(SECRET));
            server.send(OK);
        }
        assert_eq!(status(&client.message()), expected);
    }

    let lines = LINES.0.lock().unwrap().clone();
    for line in ["localhost:71: allowed", "localhost:71: not sent: ", "localhost:72: not sent: "] {
        assert!(lines.contains(line), "{lines}");
    }
    for private in ["private-", SECRET, &proxy.placeholder] {
        assert!(!lines.contains(private), "{lines}");
    }
}
