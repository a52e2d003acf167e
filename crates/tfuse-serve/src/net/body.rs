//! A request's body, which fails if it is too large, stalls, or finds no room beside the others.

use super::watched::Alarm;
use crate::config::Settings;
use crate::memory::Allowance;
use crate::refusal::{Code, Refusal, Result};
use axum::http::StatusCode;
use bytes::Bytes;
use hyper::body::{Body, Frame};
use std::fmt::Display;
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::time::Instant;

/// What each byte adds to a client's time, so that one that drips under a kilobyte a second runs out too.
const TIME_PER_BYTE: Duration = Duration::from_millis(1);

pub struct Guarded<B, A> {
    body: B,
    allowance: A,
    settings: &'static Settings,
    /// A route's own, in place of `--max_request_bytes`.
    limit: Option<usize>,
    received: usize,
    deadline: Instant,
    alarm: Alarm,
}

impl<B, A: Deref<Target = Allowance>> Guarded<B, A> {
    pub fn new(body: B, settings: &'static Settings, allowance: A) -> Self {
        let deadline = Instant::now() + settings.stall_timeout;
        Self { body, allowance, settings, limit: None, received: 0, deadline, alarm: Alarm::UNSET }
    }

    pub fn with_limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    fn check_size(&self, coming: u64) -> Result<()> {
        let usual = (self.settings.flags.max_request_bytes, " (--max_request_bytes)");
        let (limit, flag) = self.limit.map_or(usual, |limit| (limit, ""));
        if coming.saturating_add(self.received as u64) > limit as u64 {
            return Err(Refusal::too_large(format_args!("the body is over the limit of {limit} bytes{flag}")));
        }
        Ok(())
    }

    fn receive(&mut self, bytes: usize) -> Result<()> {
        let earned = self.deadline + TIME_PER_BYTE.saturating_mul(bytes as u32);
        (self.deadline, self.alarm) = (earned.min(Instant::now() + self.settings.stall_timeout), Alarm::UNSET);
        self.received += bytes;
        self.check_size(0).and_then(|()| self.allowance.grow(bytes))
    }

    fn stalled(&self) -> Refusal {
        let message =
            format_args!("the client stalled after {} bytes of the body (--client_stall_timeout_in_ms)", self.received);
        Refusal { http_status: StatusCode::REQUEST_TIMEOUT, ..Refusal::new(Code::DeadlineExceeded, message) }
    }
}

impl<B: Body<Data = Bytes, Error: Display> + Unpin, A: Deref<Target = Allowance> + Unpin> Body for Guarded<B, A> {
    type Data = Bytes;
    type Error = Refusal;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>>>> {
        let this = self.get_mut();
        this.check_size(this.body.size_hint().lower())?;
        let Poll::Ready(frame) = Pin::new(&mut this.body).poll_frame(cx) else {
            return this.alarm.poll(cx, this.deadline).map(|()| Some(Err(this.stalled())));
        };
        Poll::Ready(frame.map(|frame| {
            let frame = frame.map_err(|error| Refusal::invalid(format_args!("the body cannot be read: {error}")))?;
            this.receive(frame.data_ref().map_or(0, Bytes::len)).map(|()| frame)
        }))
    }
}
