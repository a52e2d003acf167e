//! `TF_DeprecatedSession`, which has a graph of its own and takes tensors by name.

use super::prelude::*;
use crate::boundary::Cleared;
use crate::graph::{CONTROL, ImportOptions};
use crate::session::{Session, SessionOptions};
use itertools::Itertools;
use tfuse_format::proto::GraphDef;
use tfuse_tf::TensorName;

#[c_function]
fn TF_NewDeprecatedSession(options: &SessionOptions, status: StatusOut) -> Result<Box<Session>> {
    Session::new(Graph::new(), options).map(Box::new)
}

#[c_function]
fn TF_CloseDeprecatedSession(session: &Session, status: StatusOut) {
    session.close();
}

#[c_function]
fn TF_DeleteDeprecatedSession(_session: Result<Box<Session>>, status: StatusOut) {}

fn port(graph: &Graph, name: &str) -> Result<Port> {
    let TensorName { node, index, is_control, .. } = TensorName::parse(name);
    let Some(operation) = graph.read().find(node).cloned() else {
        fail!(InvalidArgument, "the graph has no node '{node}'")
    };
    Ok(Port { operation, index: if is_control { CONTROL } else { index.try_into().unwrap_or(i32::MAX) } })
}

/// The new nodes may read those that are there.
#[c_function]
fn TF_ExtendGraph(session: &Session, #[length(length)] proto: &[u8], length: usize, status: StatusOut) -> Result<()> {
    let file: GraphDef = decode("GraphDef", proto)?;
    let known = file.node.iter().flat_map(|node| &node.input).filter_map(|input| port(&session.graph, input).ok());
    let mappings = known.map(|port| ((port.operation.name.to_string(), port.index), port)).collect();
    session.graph.write().import(file, &ImportOptions { mappings, ..ImportOptions::default() }).map(drop)
}

#[c_function]
fn TF_Run(
    session: &Session,
    options: Option<&Buffer>,
    #[length(feed_count)] feeds: Vec<&str>,
    #[length(feed_count)] values: Vec<&Tensor>,
    feed_count: i32,
    #[length(fetch_count)] fetches: Vec<&str>,
    #[length(fetch_count)] mut results: Cleared<Box<Tensor>>,
    fetch_count: i32,
    #[length(target_count)] targets: Vec<&str>,
    target_count: i32,
    _metadata: Option<&Buffer>,
    status: StatusOut,
) -> Result<()> {
    let ports = |names: &[&str]| names.iter().map(|name| port(&session.graph, name)).collect::<Result<Vec<_>>>();
    let targets = ports(&targets)?.into_iter().map(|port| port.operation).collect_vec();
    let options = options.map(Buffer::bytes).transpose()?;
    results
        .0
        .push(session.run(options, &ports(&feeds)?, &values, &ports(&fetches)?, &targets)?.into_iter().map(Box::new));
    Ok(())
}
