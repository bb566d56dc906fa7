//! Reads this jail's refusals from the unified log.
//!
//! The log lags, and misses what happens while it attaches. So init has itself refused before and
//! after each command: with both marks seen, all that lay between them has been seen too.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::time::Duration;

use skilljail_core::mutex::held;

use super::reports::Report;

/// How long a command's end waits for the stream, and a failed command's for the stored log.
const STREAM_PATIENCE: Duration = Duration::from_millis(if cfg!(test) { 10_000 } else { 200 });
const STORE_PATIENCE: Duration = Duration::from_secs(if cfg!(test) { 10 } else { 2 });
const MAX_STORED_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mark {
    Start(u64),
    End(u64),
}

impl Mark {
    /// Tries to make a file in a folder that the profile keeps read-only.
    pub fn make(self, folder: &Path) {
        let _ = std::fs::File::create_new(folder.join(match self {
            Self::Start(id) => format!("skilljail-start.{id}"),
            Self::End(id) => format!("skilljail-end.{id}"),
        }));
    }

    fn of(report: &Report) -> Option<Self> {
        match report.target.rsplit_once("/skilljail-")?.1.split_once('.')? {
            ("start", id) => id.parse().ok().map(Self::Start),
            ("end", id) => id.parse().ok().map(Self::End),
            _ => None,
        }
    }
}

#[derive(Default)]
struct Progress {
    /// The stream has said something since it last kept a command waiting in vain.
    is_live: bool,
    has_ended: bool,
    marks: HashSet<Mark>,
}

pub struct Log {
    program: PathBuf,
    tag: String,
    stream: Mutex<Option<Child>>,
    progress: Mutex<Progress>,
    advanced: Condvar,
}

/// Only an administrator may. For anyone else the jail holds, and explains less.
pub fn may_read_log() -> bool {
    const ADMIN: u32 = 80;
    let groups = rustix::process::getgroups().unwrap_or_default();
    rustix::process::geteuid().is_root() || groups.iter().any(|group| group.as_raw() == ADMIN)
}

/// By the tag, since a filter on process ids would lose a command's descendants.
fn query(program: &Path, verb: &[&str], tag: &str) -> Option<Child> {
    let predicate = format!("eventMessage ENDSWITH \"{tag}\"");
    let mut log = Command::new(program);
    log.args(verb).args(["--style", "ndjson", "--predicate", &predicate]).env_clear();
    log.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()
}

fn end(mut child: Child) {
    let _ = child.kill();
    let _ = child.wait();
}

impl Log {
    pub fn follow(program: &Path, tag: &str) -> Self {
        let stream = Mutex::new(query(program, &["stream"], tag));
        let (progress, advanced) = Default::default();
        Self { program: program.into(), tag: tag.into(), stream, progress, advanced }
    }

    /// Returns when the stream ends.
    pub fn read(&self, heard: impl Fn(Report)) {
        let output = held(&self.stream).as_mut().and_then(|log| log.stdout.take());
        let lines = output.into_iter().flat_map(|output| BufReader::new(output).split(b'\n'));
        for line in lines.map_while(Result::ok) {
            let report = Report::parse(&line, &self.tag);
            let mark = report.as_ref().and_then(Mark::of);
            report.filter(|_| mark.is_none()).into_iter().for_each(&heard);
            let mut progress = held(&self.progress);
            progress.is_live = true;
            // The jail can forge marks, which only costs it its notes.
            if progress.marks.len() < 1024 {
                progress.marks.extend(mark);
            }
            self.advanced.notify_all();
        }
        *held(&self.progress) = Progress { has_ended: true, ..Progress::default() };
        self.advanced.notify_all();
    }

    /// Waits for the stream's first line, so that the jail's first command is not missed.
    pub fn await_stream(&self) {
        let is_attaching = |progress: &mut Progress| !progress.is_live && !progress.has_ended;
        drop(self.advanced.wait_timeout_while(held(&self.progress), STREAM_PATIENCE, is_attaching));
    }

    /// Waits for the stream to pass this command's end, and returns what the stream missed.
    ///
    /// The stored log takes a second to search, so that is done only for a command that failed.
    pub fn catch_up(&self, id: u64, has_failed: bool) -> Vec<Report> {
        let is_behind =
            |progress: &mut Progress| progress.is_live && !progress.marks.contains(&Mark::End(id));
        let waited =
            self.advanced.wait_timeout_while(held(&self.progress), STREAM_PATIENCE, is_behind);
        let (mut progress, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        progress.is_live &= !wait.timed_out();
        let is_whole =
            progress.marks.remove(&Mark::Start(id)) & progress.marks.remove(&Mark::End(id));
        drop(progress);
        if is_whole || !has_failed {
            Vec::new()
        } else {
            self.stored_since(Mark::Start(id)).unwrap_or_default()
        }
    }

    fn stored_since(&self, start: Mark) -> Option<Vec<Report>> {
        let mut log = query(&self.program, &["show", "--last", "10s"], &self.tag)?;
        let (output, (done, result)) = (log.stdout.take()?, mpsc::channel());
        std::thread::spawn(move || {
            let mut text = Vec::new();
            let _ = output.take(MAX_STORED_BYTES).read_to_end(&mut text);
            done.send(text)
        });
        let text = result.recv_timeout(STORE_PATIENCE);
        end(log);
        let text = text.ok()?;
        let lines = text.split(|byte| *byte == b'\n');
        let mut reports: Vec<_> = lines.filter_map(|line| Report::parse(line, &self.tag)).collect();
        let earlier = reports.iter().position(|report| Mark::of(report) == Some(start));
        reports.drain(..earlier.unwrap_or(0));
        reports.retain(|report| Mark::of(report).is_none());
        Some(reports)
    }

    pub fn stop(&self) {
        held(&self.stream).take().into_iter().for_each(end);
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.stop();
    }
}
