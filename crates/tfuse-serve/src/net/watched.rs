//! A stream that fails when its client stalls in the head of a request, or stops reading a reply.
//!
//! hyper's own timer for heads also runs between requests, and so cannot be short.

use parking_lot::Mutex;
use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep_until};

/// A client may be busy with one reply while the next waits.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Stage {
    /// Waits for a head, or for the rest of one.
    #[default]
    Head,
    Answering,
    Idle,
}

#[derive(Default)]
pub struct Progress(Mutex<Stage>);

impl Progress {
    pub fn get(&self) -> Stage {
        *self.0.lock()
    }

    pub fn set(&self, stage: Stage) {
        *self.0.lock() = stage;
    }
}

/// A deadline whose timer is made only if something has to wait, which is rare.
pub(super) struct Alarm(Option<Pin<Box<Sleep>>>);

impl Alarm {
    pub(super) const UNSET: Self = Self(None);

    pub(super) fn poll(&mut self, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        self.0.get_or_insert_with(|| Box::pin(sleep_until(deadline))).as_mut().poll(cx)
    }
}

pub struct Watched<'p, T> {
    stream: T,
    progress: &'p Progress,
    patience: Duration,
    /// For HTTP/2, which has no more heads after these bytes.
    opening_bytes: Option<usize>,
    head_deadline: Instant,
    reading: Alarm,
    writing: Alarm,
}

impl<'p, T> Watched<'p, T> {
    pub fn new(stream: T, progress: &'p Progress, patience: Duration, opening_bytes: Option<usize>) -> Self {
        let head_deadline = Instant::now() + patience;
        Self { stream, progress, patience, opening_bytes, head_deadline, reading: Alarm::UNSET, writing: Alarm::UNSET }
    }

    fn note_read(&mut self, bytes: usize) {
        if let Some(left) = &mut self.opening_bytes {
            *left = left.saturating_sub(bytes);
            self.progress.set(if *left == 0 { Stage::Answering } else { Stage::Head });
        } else if bytes > 0 && self.progress.get() == Stage::Idle {
            self.progress.set(Stage::Head);
            (self.head_deadline, self.reading) = (Instant::now() + self.patience, Alarm::UNSET);
        }
    }

    fn watch_write<R>(&mut self, cx: &mut Context<'_>, written: Poll<io::Result<R>>) -> Poll<io::Result<R>> {
        if written.is_ready() {
            self.writing = Alarm::UNSET;
            return written;
        }
        self.writing.poll(cx, Instant::now() + WRITE_TIMEOUT).map(|()| Err(ErrorKind::TimedOut.into()))
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Watched<'_, T> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let (this, before) = (self.get_mut(), buffer.filled().len());
        let read = Pin::new(&mut this.stream).poll_read(cx, buffer);
        if read.is_ready() {
            this.note_read(buffer.filled().len() - before);
        } else if this.progress.get() == Stage::Head {
            ready!(this.reading.poll(cx, this.head_deadline));
            return Poll::Ready(Err(ErrorKind::TimedOut.into()));
        }
        read
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Watched<'_, T> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(cx, parts);
        self.watch_write(cx, written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match Pin::new(&mut self.stream).poll_flush(cx) {
            Poll::Pending => self.watch_write(cx, Poll::Pending),
            // A flush of nothing is no progress.
            flushed => flushed,
        }
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let closed = Pin::new(&mut self.stream).poll_shutdown(cx);
        self.watch_write(cx, closed)
    }
}
