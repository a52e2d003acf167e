//! Sessions.

use super::delete;
use super::prelude::*;
use crate::boundary::Cleared;
use crate::engine::Config;
use crate::session::{Session, SessionOptions};
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;

delete! { TF_DeleteSessionOptions: Box<SessionOptions> }

#[c_function]
fn TF_NewSessionOptions() -> Box<SessionOptions> {
    Box::default()
}

#[c_function]
fn TF_SetTarget(options: &mut SessionOptions, target: &CStr) {
    options.target = target.to_string_lossy().into_owned();
}

#[c_function]
fn TF_SetConfig(
    options: &mut SessionOptions,
    #[length(length)] proto: &[u8],
    length: usize,
    status: StatusOut,
) -> Result<()> {
    Config::parse(proto).map(|config| options.config = config)
}

/// None of the three choices means anything here, so the defaults stand for them.
#[c_function]
fn TF_CreateConfig(_compiles: bool, _grows: bool, _processors: u32) -> Result<Box<Buffer>> {
    Buffer::copy_of(&[])
}

#[c_function]
fn TF_CreateRunOptions(_traces: bool) -> Result<Box<Buffer>> {
    Buffer::copy_of(&[])
}

#[c_function]
fn TF_NewSession(graph: Arc<Graph>, options: &SessionOptions, status: StatusOut) -> Result<Box<Session>> {
    Session::new(graph, options).map(Box::new)
}

#[c_function]
fn TF_LoadSessionFromSavedModel(
    options: &SessionOptions,
    run_options: Option<&Buffer>,
    folder: &CStr,
    #[length(count)] tags: Vec<&str>,
    count: i32,
    graph: Arc<Graph>,
    meta_graph: Option<&mut Buffer>,
    status: StatusOut,
) -> Result<Box<Session>> {
    crate::session::timeout_in_ms(run_options.map(Buffer::bytes).transpose()?)?;
    meta_graph.as_deref().map_or(Ok(()), Buffer::check_empty)?;
    let tags: Vec<_> = tags.into_iter().map(str::to_owned).collect();
    let folder = OsStr::from_bytes(folder.to_bytes()).as_ref();
    let (session, encoded) = Session::load(graph, options, folder, &tags, meta_graph.is_some())?;
    meta_graph.zip(encoded).map_or(Ok(()), |(buffer, encoded)| buffer.fill(&encoded))?;
    Ok(Box::new(session))
}

#[c_function]
fn TF_CloseSession(session: &Session, status: StatusOut) {
    session.close();
}

#[c_function]
fn TF_DeleteSession(_session: Result<Box<Session>>, status: StatusOut) {}

/// A session always sees its whole graph.
#[c_function]
fn TF_ExtendSession(_session: &Session, status: StatusOut) {}

#[c_function]
fn TF_SessionRun(
    session: &Session,
    options: Option<&Buffer>,
    #[length(feed_count)] feeds: Vec<Port>,
    #[length(feed_count)] values: Vec<&Tensor>,
    feed_count: i32,
    #[length(fetch_count)] fetches: Vec<Port>,
    #[length(fetch_count)] mut results: Cleared<Box<Tensor>>,
    fetch_count: i32,
    #[length(target_count)] targets: Vec<Arc<Operation>>,
    target_count: i32,
    metadata: Option<&mut Buffer>,
    status: StatusOut,
) -> Result<()> {
    metadata.as_deref().map_or(Ok(()), Buffer::check_empty)?;
    let tensors = session.run(options.map(Buffer::bytes).transpose()?, &feeds, &values, &fetches, &targets)?;
    metadata.map_or(Ok(()), |metadata| metadata.fill(&[]))?;
    results.0.push(tensors.into_iter().map(Box::new));
    Ok(())
}

#[c_function]
fn TFUSE_SessionCompilations(session: &Session) -> usize {
    session.engine.compilations()
}
