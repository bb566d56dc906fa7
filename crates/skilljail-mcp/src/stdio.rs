//! Asynchronous standard input and output for the MCP SDK. Tokio's own start threads on demand,
//! which the seccomp filter forbids.

use std::io::{self, Read, Write};
use std::pin::Pin;
use std::sync::{Arc, Barrier};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::mpsc;

const CHUNK_BYTES: usize = 64 << 10;

pub struct Input {
    chunks: mpsc::Receiver<Vec<u8>>,
    current: io::Cursor<Vec<u8>>,
}

impl Input {
    /// Starts the reading thread, and returns once it needs no more setup syscalls. It reads
    /// nothing until the returned closure is called, so the caller can apply the filter in between.
    pub fn prepare() -> io::Result<(Self, impl FnOnce())> {
        let ((sender, chunks), barrier) = (mpsc::channel(1), Arc::new(Barrier::new(2)));
        let thread_barrier = Arc::clone(&barrier);
        std::thread::Builder::new().spawn(move || {
            let (mut input, mut chunk) = (io::stdin().lock(), vec![0; CHUNK_BYTES]);
            thread_barrier.wait();
            thread_barrier.wait();
            while let Ok(count @ 1..) = input.read(&mut chunk)
                && sender.blocking_send(chunk[..count].to_vec()).is_ok()
            {}
        })?;
        barrier.wait();
        Ok((Self { chunks, current: io::Cursor::default() }, move || _ = barrier.wait()))
    }
}

impl AsyncRead for Input {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current =
                io::Cursor::new(ready!(self.chunks.poll_recv(context)).unwrap_or_default());
        }
        Pin::new(&mut self.current).poll_read(context, buffer)
    }
}

/// Writes block, which gives backpressure: a client that does not read its responses is not served.
pub struct Output;

impl AsyncWrite for Output {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(io::stdout().write_all(bytes).map(|()| bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(io::stdout().flush())
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
