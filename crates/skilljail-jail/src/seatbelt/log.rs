//! Reads this jail's sandbox violations from macOS's unified log, with `log stream` and `log show`.
//!
//! The stream lags, and misses what happens while it attaches. So init causes a violation on
//! purpose before and after each command. Once both markers have arrived, the stream has caught up.
//!
//! That does not show that it is complete: macOS often drops a new process's first violations. So
//! the stored log is also searched for a command that failed with none between its markers. Only an
//! administrator may read either. For other users the jail is as strict, but gives no reasons.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::time::Duration;

use skilljail_core::mutex::lock_ignoring_poison;

use super::violation::Violation;

/// How long the end of a command waits for `log stream` to catch up.
const STREAM_TIMEOUT: Duration = Duration::from_millis(if cfg!(test) { 10_000 } else { 200 });
/// How long the end of a failed command waits for `log show`.
const SHOW_TIMEOUT: Duration = Duration::from_secs(if cfg!(test) { 10 } else { 2 });
const MAX_STORED_BYTES: u64 = 4 << 20;

/// A deliberate violation that marks the start or the end of the command with this id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Marker {
    Start(u64),
    End(u64),
}

impl Marker {
    /// Causes the violation, by trying to create a file in `directory`, which the profile keeps
    /// read-only.
    pub fn make(self, directory: &Path) {
        let _ = std::fs::File::create_new(directory.join(match self {
            Self::Start(id) => format!("skilljail-start.{id}"),
            Self::End(id) => format!("skilljail-end.{id}"),
        }));
    }

    fn of(violation: &Violation) -> Option<Self> {
        match violation.target.rsplit_once("/skilljail-")?.1.split_once('.')? {
            ("start", id) => id.parse().ok().map(Self::Start),
            ("end", id) => id.parse().ok().map(Self::End),
            _ => None,
        }
    }
}

#[derive(Default)]
struct StreamState {
    /// Whether the stream has delivered a line since the last wait for it timed out.
    is_live: bool,
    has_ended: bool,
    markers: HashSet<Marker>,
    /// Whether the stream has delivered a violation since the last command ended.
    has_violations: bool,
}

pub struct UnifiedLog {
    program: PathBuf,
    tag: String,
    stream: Mutex<Option<Child>>,
    state: Mutex<StreamState>,
    state_changed: Condvar,
}

/// Starts `log`, filtered by the jail's tag. A filter on PIDs would miss a command's descendants.
fn spawn_log(program: &Path, verb: &[&str], tag: &str) -> Option<Child> {
    let predicate = format!("eventMessage ENDSWITH \"{tag}\"");
    let mut log = Command::new(program);
    log.args(verb).args(["--style", "ndjson", "--predicate", &predicate]).env_clear();
    log.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()
}

fn kill_and_reap(mut child: Child) {
    let _ = child.kill();
    let _ = child.wait();
}

impl UnifiedLog {
    pub fn follow(program: &Path, tag: &str) -> Self {
        let stream = Mutex::new(spawn_log(program, &["stream"], tag));
        let (state, state_changed) = Default::default();
        Self { program: program.into(), tag: tag.into(), stream, state, state_changed }
    }

    /// Passes each violation that is not a marker to `on_violation`, until the stream ends.
    pub fn read(&self, on_violation: impl Fn(Violation)) {
        let output = lock_ignoring_poison(&self.stream).as_mut().and_then(|log| log.stdout.take());
        let lines = output.into_iter().flat_map(|output| BufReader::new(output).split(b'\n'));
        for line in lines.map_while(Result::ok) {
            let violation = Violation::parse(&line, &self.tag);
            let marker = violation.as_ref().and_then(Marker::of);
            let violation = violation.filter(|_| marker.is_none());
            let is_violation = violation.is_some();
            violation.into_iter().for_each(&on_violation);
            let mut state = lock_ignoring_poison(&self.state);
            state.has_violations |= is_violation;
            state.is_live = true;
            // The jail can forge markers, so their number is bounded. Forging only spoils its own
            // notes.
            if state.markers.len() < 1024 {
                state.markers.extend(marker);
            }
            self.state_changed.notify_all();
        }
        *lock_ignoring_poison(&self.state) =
            StreamState { has_ended: true, ..StreamState::default() };
        self.state_changed.notify_all();
    }

    /// Waits for the stream's first line, so that the jail's first command is not missed.
    pub fn await_stream(&self) {
        let is_attaching = |state: &mut StreamState| !state.is_live && !state.has_ended;
        drop(self.state_changed.wait_timeout_while(
            lock_ignoring_poison(&self.state),
            STREAM_TIMEOUT,
            is_attaching,
        ));
    }

    /// Waits for this command's end marker, and returns any violations that the stream may have
    /// missed.
    ///
    /// The stored log takes a second to search, so that is done only for a command that failed.
    pub fn catch_up(&self, id: u64, has_failed: bool) -> Vec<Violation> {
        let is_behind =
            |state: &mut StreamState| state.is_live && !state.markers.contains(&Marker::End(id));
        let waited = self.state_changed.wait_timeout_while(
            lock_ignoring_poison(&self.state),
            STREAM_TIMEOUT,
            is_behind,
        );
        let (mut state, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        state.is_live &= !wait.timed_out();
        let seems_complete = state.markers.remove(&Marker::Start(id))
            & state.markers.remove(&Marker::End(id))
            & std::mem::take(&mut state.has_violations);
        drop(state);
        if seems_complete || !has_failed {
            Vec::new()
        } else {
            self.stored_since(Marker::Start(id)).unwrap_or_default()
        }
    }

    fn stored_since(&self, start: Marker) -> Option<Vec<Violation>> {
        let mut log = spawn_log(&self.program, &["show", "--last", "10s"], &self.tag)?;
        let (output, (done, result)) = (log.stdout.take()?, mpsc::channel());
        std::thread::spawn(move || {
            let mut text = Vec::new();
            let _ = output.take(MAX_STORED_BYTES).read_to_end(&mut text);
            done.send(text)
        });
        let text = result.recv_timeout(SHOW_TIMEOUT);
        kill_and_reap(log);
        let text = text.ok()?;
        let lines = text.split(|byte| *byte == b'\n');
        let mut violations: Vec<_> =
            lines.filter_map(|line| Violation::parse(line, &self.tag)).collect();
        let earlier = violations.iter().position(|violation| Marker::of(violation) == Some(start));
        violations.drain(..earlier.unwrap_or(0));
        violations.retain(|violation| Marker::of(violation).is_none());
        Some(violations)
    }

    pub fn stop(&self) {
        lock_ignoring_poison(&self.stream).take().into_iter().for_each(kill_and_reap);
    }
}

impl Drop for UnifiedLog {
    fn drop(&mut self) {
        self.stop();
    }
}
