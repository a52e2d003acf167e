//! Graphs that share one state, for a program that feeds, fetches and runs what it likes.
//!
//! Nothing tells beforehand which state such a program will write. So state counts as constant until something does,
//! and that starts a new *revision*, in which the functions of earlier ones must be imported again.

use super::state::State;
use super::survey::writes_state;
use super::{Graph, refusals};
use crate::endpoint::Endpoint;
use crate::import::{DeclaredShape, Phase};
use itertools::Itertools;
use parking_lot::{Mutex, MutexGuard};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use tfuse_format::ModelFile;
use tfuse_format::proto::{GraphDef, MetaGraphDef};
use tfuse_tensor::{Budget, Bytes, Result, Tensor};

pub(super) struct Session {
    shared: Arc<Shared>,
    /// The revision of this graph's first function.
    imported_in: OnceLock<u64>,
    /// The strings that the program itself put into this graph.
    named_files: Tensor,
}

#[derive(Default)]
struct Shared {
    /// Held from a lowering's first look at the state until its writes are marked.
    marking: Mutex<()>,
    revision: AtomicU64,
}

impl Session {
    pub(super) fn lock(&self) -> MutexGuard<'_, ()> {
        self.shared.marking.lock()
    }

    pub(super) fn revise(&self) {
        self.shared.revision.fetch_add(1, SeqCst);
    }

    pub(super) fn note_import(&self) {
        self.imported_in.get_or_init(|| self.shared.revision.load(SeqCst));
    }
}

impl Graph {
    /// No nodes, and no state yet.
    pub fn empty_session() -> Self {
        let meta_graphs = vec![MetaGraphDef::default()];
        let file = ModelFile { meta_graphs, folder: None, path: Default::default(), version: None };
        Self::unrestored(file, 0).into_session()
    }

    /// Keeps a loaded model's state and files, and drops its nodes.
    pub fn into_session(self) -> Self {
        self.with_nodes(GraphDef::default(), Vec::new())
    }

    /// Other nodes over the same state. They may read the files that `named_files` or a fed string names.
    pub fn with_nodes(&self, nodes: GraphDef, named_files: Vec<Bytes>) -> Self {
        let object_graph_def = self.meta().object_graph_def.as_ref().map(|_| Default::default());
        let meta_graphs = vec![MetaGraphDef { graph_def: Some(nodes), object_graph_def, ..MetaGraphDef::default() }];
        let file =
            ModelFile { meta_graphs, folder: self.file.folder.clone(), path: self.file.path.clone(), version: None };
        let shared = self.session.as_ref().map(|session| Arc::clone(&session.shared)).unwrap_or_default();
        Self {
            assets: self.assets.clone(),
            resources: Arc::clone(&self.resources),
            unrestored: self.unrestored.clone(),
            session: Some(Session { shared, imported_in: OnceLock::new(), named_files: Tensor::vector(named_files) }),
            ..Self::unrestored(file, 0)
        }
    }

    pub(crate) fn named_files(&self) -> Option<&Tensor> {
        Some(&self.session.as_ref()?.named_files)
    }

    /// Whether a function that was imported from this graph may hold state that has since been written.
    pub fn is_outdated(&self) -> bool {
        self.session.as_ref().is_some_and(|session| {
            session.imported_in.get().is_some_and(|&revision| revision != session.shared.revision.load(SeqCst))
        })
    }

    /// Call this before feeding handles, since no lowering can see what is written through them.
    /// Gives a variable's rank, and the sizes that it has as declared.
    pub fn expose(&self, handles: &Tensor) -> DeclaredShape {
        let session = self.session.as_ref()?;
        let _alone = session.lock();
        for state in State::behind(handles) {
            if state.is_constant() {
                session.revise();
            }
            state.set_written(true);
        }
        let State::Variable(variable) = State::behind(handles).exactly_one().ok()? else { return None };
        let (declared, value) = (variable.shape().unwrap_or_default(), variable.value().ok()?);
        let size = |(axis, &size): (usize, &usize)| declared.get(axis).copied()?.filter(|&declared| declared == size);
        Some(value.shape().iter().enumerate().map(size).collect())
    }

    /// Runs an endpoint on the evaluator, as loading does. What it writes is constant afterwards.
    pub fn set_up(&self, endpoint: &Endpoint, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let lock = || self.session.as_ref().map(Session::lock);
        let function = loop {
            let _alone = lock();
            let function = self.lower_as_declared(endpoint, Phase::Loading)?;
            refusals::refuse(&self.refusals_in(&function))?;
            if !self.mark_reshapes(&function)? {
                break function;
            }
        };
        let results = tfuse_eval::run_function(&function, inputs, budget);
        if writes_state(&function) {
            // An import that is under way may have seen the old values, so it must end in the old revision.
            let _alone = lock();
            self.session.iter().for_each(Session::revise);
        }
        results
    }
}
