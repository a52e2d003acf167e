//! What a server needs of a model: all its signatures on equal terms, and what may be done with calls to each.

use crate::compile::{Compiler, Pattern};
use crate::error::guarded;
use crate::{Error, LoadOptions, Result, Signature};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use tfuse_format::proto::SignatureDef;
use tfuse_tf::{Endpoint, Graph};

/// Fitted to a server's resident memory for Keras and tf.Module exports of 105 to 1,214 nodes, within a quarter.
const BYTES_PER_MODEL: usize = 150 << 10;
const BYTES_PER_NODE: usize = 2400;

/// A model with its state restored, and nothing compiled.
#[derive(Clone)]
pub struct Restored {
    graph: Arc<Graph>,
    compiler: Compiler,
}

impl Restored {
    /// For a graph that has no file yet.
    pub fn of(graph: Graph, threads: usize) -> Result<Self> {
        Ok(Self { graph: Arc::new(graph), compiler: Compiler::new(threads)? })
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Ignores the options that choose a signature or tensors.
    pub fn open(path: &Path, options: &LoadOptions) -> Result<Self> {
        let open = || Ok(Self { compiler: Compiler::new(options.threads)?, graph: options.open(path)? });
        tfuse_tensor::traced!("load", path = path.display(); guarded(open))
    }

    /// As the file has them, with those that name an op and cannot be called.
    pub fn definitions(&self) -> &BTreeMap<String, SignatureDef> {
        &self.graph.meta().signature_def
    }

    pub fn signature_keys(&self) -> Vec<&str> {
        self.graph.signature_keys()
    }

    /// About what it holds beside the bytes of its files: its decoded graph, and the signatures compiled so far.
    pub fn derived_bytes(&self) -> usize {
        let graphs = self.graph.meta().graph_def.iter();
        let functions = graphs.clone().flat_map(|graph| &graph.library).flat_map(|library| &library.function);
        let nodes = graphs.map(|graph| graph.node.len()).chain(functions.map(|function| function.node_def.len()));
        BYTES_PER_MODEL + BYTES_PER_NODE * nodes.sum::<usize>() + self.compiler.compiled_bytes()
    }

    /// With no key, a GraphDef's likely inputs and outputs.
    pub fn compile(&self, key: Option<&str>) -> Result<Signature> {
        self.compile_endpoint(guarded(|| self.graph.endpoint(key, None, None).map_err(Error::in_model))?)
    }

    pub fn compile_endpoint(&self, endpoint: Endpoint) -> Result<Signature> {
        guarded(|| Signature::compile(&self.graph, &self.compiler, endpoint).map_err(Error::in_model))
    }
}

/// The same signature, computing only the outputs at these positions.
pub fn narrowed(signature: &Signature, outputs: &[usize]) -> Result<Signature> {
    let variants = &signature.variants;
    let outputs = outputs.iter().map(|&position| variants.endpoint.outputs[position].clone()).collect();
    let endpoint = Endpoint { outputs, ..Endpoint::clone(&variants.endpoint) };
    guarded(|| Signature::compile(&variants.graph, &variants.compiler, endpoint).map_err(Error::in_model))
}

/// What the compiler can prove of a signature's calls.
pub struct Traits {
    /// Whether a call that was stopped may be made again, since it leaves no trace.
    pub is_repeatable: bool,
    /// The calls that may be joined along their first dimension, or why none may.
    pub joinable: Result<Joinable, String>,
}

/// The inputs' shapes that the proof of independent rows covers.
pub struct Joinable {
    ranks: Vec<Option<usize>>,
    pattern: Pattern,
}

impl Traits {
    /// Fails for a signature whose variables have no values.
    pub fn of(signature: &Signature) -> Result<Self> {
        guarded(|| {
            let variants = &signature.variants;
            let function = match variants.import_as_declared() {
                Ok(function) => function,
                Err(reason) => return Ok(Self { is_repeatable: false, joinable: Err(reason.to_string()) }),
            };
            variants.graph.check_restored(&function).map_err(Error::in_model)?;
            let mut is_repeatable = true;
            function.walk(&function.body, &mut |node| is_repeatable &= !function.changes_state(node));
            let joinable = || {
                let Some((ranks, pattern)) = variants.declared_shapes_served() else {
                    tfuse_tensor::bail!("an input's rank or channels are open")
                };
                // Only as a scan does a recurrent loop show where its rows are.
                let simplified = tfuse_opt::run_passes(function, tfuse_opt::NEUTRAL_PASSES, None)?;
                tfuse_opt::prove_rows_independent(&simplified.function).map(|()| Joinable { ranks, pattern })
            };
            Ok(Self { is_repeatable, joinable: joinable().map_err(|reason| reason.to_string()) })
        })
    }
}

impl Joinable {
    /// Whether the proof covers a call with these shapes, one for each of the signature's inputs that is given.
    pub fn accepts<'a>(&self, shapes: impl Iterator<Item = Option<&'a [usize]>> + Clone) -> bool {
        shapes.clone().map(|shape| Some(shape?.len())).eq(self.ranks.iter().copied())
            && self.pattern.accepts(&shapes.flatten().flatten().copied().collect::<Vec<_>>())
    }
}
