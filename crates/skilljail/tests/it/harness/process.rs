//! Runs programs under a deadline, with assertions on their exit status and output.

use std::fmt;
use std::io::Read;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

/// Only a hang should reach this, even on a busy machine.
pub(super) const DEADLINE: Duration = Duration::from_secs(120);

/// A daemon may inherit a pipe and never close it, so the end of output is not awaited for ever.
const PIPE_GRACE: Duration = Duration::from_secs(2);

/// Runs `command` to its end. A hang fails the test.
#[track_caller]
pub fn run(command: &mut Command) -> Ran {
    Running::start(command, DEADLINE).finish()
}

/// A program that has ended.
pub struct Ran {
    /// The exit status, or 128 plus the signal, as a shell reports it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(&self) -> &Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(&self) -> &Self {
        assert!(self.code != 0, "expected a failure\n{self}");
        self
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert!(self.code == code, "expected exit code {code}\n{self}");
        self
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.printed(text), "expected {text:?}\n{self}");
        self
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(!self.printed(text), "did not expect {text:?}\n{self}");
        self
    }

    fn printed(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{} exited with {}", self.command, self.code)?;
        writeln!(f, "--- stdout\n{}", self.stdout)?;
        writeln!(f, "--- stderr\n{}", self.stderr)
    }
}

/// A started program. Dropping it, as a failed assertion does, kills its process group.
pub(super) struct Running {
    child: Child,
    command: String,
    deadline: Instant,
    stderr: Receiver<Vec<u8>>,
}

impl Running {
    #[track_caller]
    pub fn start(command: &mut Command, allowed: Duration) -> Self {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let arguments: Vec<_> = command.get_args().collect();
        let name = format!("{:?} {arguments:?}", command.get_program());
        let mut child = match command.process_group(0).spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start {name}: {error}"),
        };
        Self {
            stderr: drain(child.stderr.take()),
            child,
            command: name,
            deadline: Instant::now() + allowed,
        }
    }

    /// Takes the child's stdin and stdout. The command's stdin must have been piped.
    pub fn pipes(&mut self) -> (ChildStdin, ChildStdout) {
        let pipes = self.child.stdin.take().zip(self.child.stdout.take());
        pipes.expect("stdin and stdout are pipes")
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let stdout = drain(self.child.stdout.take());
        while self.is_alive() && !self.time_left().is_zero() {
            thread::sleep(Duration::from_millis(5));
        }
        let hung = self.is_alive();
        self.kill();
        let status = self.child.wait().expect("the child can be awaited");
        let signal = status.signal().unwrap_or_default();
        let ran = Ran {
            code: status.code().unwrap_or(128 + signal),
            stdout: collect(&stdout),
            stderr: collect(&self.stderr),
            command: self.command.clone(),
        };
        assert!(!hung, "killed at the deadline\n{ran}");
        ran
    }

    fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    fn kill(&mut self) {
        // Once the child is reaped, its PID may be reused.
        if self.is_alive() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Reads in the background, so that a full pipe never stalls the child.
fn drain(pipe: Option<impl Read + Send + 'static>) -> Receiver<Vec<u8>> {
    let (sender, chunks) = mpsc::channel();
    if let Some(mut pipe) = pipe {
        thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
    }
    chunks
}

fn collect(chunks: &Receiver<Vec<u8>>) -> String {
    let until = Instant::now() + PIPE_GRACE;
    let mut bytes = Vec::new();
    while let Ok(chunk) = chunks.recv_timeout(until.saturating_duration_since(Instant::now())) {
        bytes.extend(chunk);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
