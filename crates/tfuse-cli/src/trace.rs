//! `--trace`: the spans of all threads, in Chrome's format.

use crate::drafts::Draft;
use crate::terminal;
use anyhow::Result;
use itertools::Itertools;
use std::fmt::Debug;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use tracing::field::{Empty, Field, display};
use tracing::span::{Attributes, Id};
use tracing_chrome::{ChromeLayerBuilder, EventOrSpan, FlushGuard};
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::{Layer, Registry};

/// A benchmark or a server makes millions of calls, and a viewer cannot take them all.
const MAX_RUNS: usize = 100_000;

pub struct Trace {
    draft: Draft,
    text: Text,
    runs: Arc<AtomicUsize>,
    guard: FlushGuard,
}

impl Trace {
    pub fn start(path: &Path) -> Result<(Self, Box<dyn Layer<Registry> + Send + Sync>)> {
        let (draft, text, runs) = (Draft::new(path)?, Text::default(), Arc::<AtomicUsize>::default());
        let name = |it: &EventOrSpan<'_, '_, Registry>| match it {
            EventOrSpan::Span(span) => {
                span.extensions().get::<Subject>().map_or(span.name().into(), |it| format!("{} {}", span.name(), it.0))
            }
            EventOrSpan::Event(event) => event.metadata().name().into(),
        };
        let builder = ChromeLayerBuilder::new().writer(text.clone()).name_fn(Box::new(name));
        let (layer, guard) = builder.include_args(true).include_locations(false).build();
        let counter = Arc::clone(&runs);
        let is_recorded = dynamic_filter_fn(move |it, _| {
            it.is_span()
                && it.target().starts_with("tfuse")
                && (it.name() != "run" || counter.fetch_add(1, Relaxed) < MAX_RUNS)
        });
        Ok((Self { draft, text, runs, guard }, Subjects.and_then(layer).with_filter(is_recorded).boxed()))
    }

    /// Records some work, whether or not it succeeds.
    pub fn around(path: &Path, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let (trace, recorder) = Self::start(path)?;
        tracing::subscriber::set_global_default(Registry::default().with(recorder))?;
        let span = tracing::info_span!("tfuse", result = Empty, error = Empty, causes = Empty);
        let outcome = span.in_scope(|| {
            let outcome = work();
            tfuse_tensor::record_outcome(&span, &outcome);
            span.record("causes", outcome.as_ref().err().map(|error| display(error.chain().join("\n"))));
            outcome
        });
        outcome.and(trace.finish())
    }

    pub fn finish(self) -> Result<()> {
        drop(self.guard);
        if self.runs.load(Relaxed) > MAX_RUNS {
            terminal::note(format_args!("the trace has only the first {MAX_RUNS} calls"));
        }
        self.draft.finish(|out| Ok(out.write_all(&self.text.0.lock().unwrap_or_else(PoisonError::into_inner))?))
    }
}

/// The recorder's thread panics if a write fails, so it writes to memory.
#[derive(Clone, Default)]
struct Text(Arc<Mutex<Vec<u8>>>);

impl Write for Text {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A span's field `name`, such as that of a pass or a kernel.
struct Subject(String);

struct Subjects;

impl Layer<Registry> for Subjects {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        attributes.record(&mut |field: &Field, value: &dyn Debug| {
            if let Some(span) = context.span(id).filter(|_| field.name() == "name") {
                span.extensions_mut().insert(Subject(format!("{value:?}")));
            }
        });
    }
}
