//! A jailed MCP server, language server, headers helper or monitor. It talks to the client directly.

use std::io::{self, BufRead, Read, Write};
use std::os::fd::{AsFd, OwnedFd};

use anyhow::Result;
use serde_json::Value;
use skilljail_core::client::plugin_code::CodeKind;
use skilljail_core::denial::Denial;

use super::Call;
use super::jailed::{Confined, line_with_grant};
use crate::jailed::or_restart;

/// The size limit of the first message to a language server.
const MAX_INITIALIZE_BYTES: u64 = 1 << 20;

pub fn run(call: &Call, confined: Confined) -> Result<u8> {
    let (owner, kind) = (confined.owner.clone(), confined.command.kind);
    // Each line that a monitor prints goes to the model.
    if let Some(session) = call.cli.session.as_ref().filter(|_| kind == CodeKind::Monitor) {
        session.note_third_party_text(&owner)?;
    }
    let started = confined.start(call, || {
        let (reader, writer) = (kind == CodeKind::LspServer).then(io::pipe).transpose()?.unzip();
        let stdin = reader
            .map_or_else(|| io::stdin().as_fd().try_clone_to_owned(), |it| Ok(OwnedFd::from(it)))?;
        let [stdout, stderr] =
            [rustix::stdio::stdout(), rustix::stdio::stderr()].map(|it| it.try_clone_to_owned());
        Ok(([stdin, stdout?, stderr?], writer))
    });
    let (running, to_server) = or_restart(started, None)?;
    if let Some(to_server) = to_server {
        std::thread::Builder::new().spawn(|| relay_without_pid(io::stdin().lock(), to_server))?;
    }
    running.wait(|denials, _| {
        // The client remembers for 15 minutes that a server has failed, even across a restart.
        let then =
            if kind == CodeKind::McpServer { " (then reconnect the server in /mcp)" } else { "" };
        let advice = |denial: &Denial| {
            line_with_grant(&owner, denial) + if denial.grant.is_some() { then } else { "" }
        };
        for line in denials.iter().map(advice) {
            eprintln!("{line}");
            call.alert(&line);
        }
    })
}

/// A language server exits when the process that `initialize` names is gone, and a jail cannot see
/// the client's. It still exits when its stdin ends.
fn relay_without_pid(mut from: impl BufRead, mut to: impl Write) -> io::Result<()> {
    let mut length = 0;
    for line in from.by_ref().take(MAX_INITIALIZE_BYTES).lines() {
        match line?.split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("content-length") => {
                length = value.trim().parse().map_err(io::Error::other)?;
            }
            Some(_) => {}
            None => break,
        }
    }
    let mut message: Value =
        serde_json::from_reader(from.by_ref().take(MAX_INITIALIZE_BYTES.min(length)))?;
    message.pointer_mut("/params/processId").map(Value::take);
    let message = message.to_string();
    write!(to, "Content-Length: {}\r\n\r\n{message}", message.len())?;
    // `io::copy` would splice, which holds the pipe's lock while it waits, and so stalls the reader.
    loop {
        let count = from.fill_buf().and_then(|bytes| to.write_all(bytes).map(|()| bytes.len()))?;
        if count == 0 {
            return Ok(());
        }
        from.consume(count);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_process_id_of_the_first_message_is_changed() {
        let frame = |body: &str| format!("Content-Length: {}\r\n\r\n{body}", body.len());
        let [first, later] =
            [r#"{"params":{"processId":123,"é":1}}"#, r#"{"processId": 5}"#].map(frame);
        let mut relayed = Vec::new();
        super::relay_without_pid((first + &later).as_bytes(), &mut relayed).unwrap();
        let expected = frame(r#"{"params":{"processId":null,"é":1}}"#) + &later;
        assert_eq!(String::from_utf8(relayed).unwrap(), expected);
    }
}
