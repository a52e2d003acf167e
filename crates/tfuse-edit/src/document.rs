//! A model's file, in parts that can be changed and put together again.

use crate::nodes::Node;
use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use tfuse_format::proto::{FunctionDef, GraphDef, Message, MetaGraphDef, OpDef, SavedModel};
use tfuse_format::{ModelFile, Weights, Whole, op_signature};
use tfuse_tensor::Bytes;
use tfuse_tf::Graph;

/// The numbers of the fields that hold the parts.
const META_GRAPHS: u32 = 2;
const GRAPH_DEF: u32 = 2;
const NODES: u32 = 1;
const LIBRARY: u32 = 2;
const FUNCTIONS: u32 = 1;
const FUNCTION_NODES: u32 = 3;

#[derive(Clone)]
pub struct Document {
    /// The file that was read.
    pub path: PathBuf,
    /// The folder whose variables and assets it needs, if it is a SavedModel.
    pub folder: Option<PathBuf>,
    /// The version that was taken from a folder of numbered versions.
    pub version: Option<u64>,
    pub(crate) meta: Whole<MetaGraphDef>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) functions: Vec<Function>,
    /// Without the parts above.
    pub(crate) graph: Whole<GraphDef>,
    saved_model: Whole<SavedModel>,
    /// The graphs before this one and after it.
    pub(crate) other_graphs: [Vec<Whole<MetaGraphDef>>; 2],
    /// Whether its state lies in the graph, so that it needs no checkpoint.
    pub(crate) is_flat: bool,
    /// Whether requests for the original would no longer fit.
    pub(crate) has_new_signatures: bool,
    /// What the user should know of the changes so far.
    pub notes: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Function {
    pub def: Whole<FunctionDef>,
    pub nodes: Vec<Node>,
}

impl Function {
    pub fn signature(&self) -> &OpDef {
        static NONE: std::sync::LazyLock<OpDef> = std::sync::LazyLock::new(OpDef::default);
        self.def.signature.as_ref().unwrap_or(&NONE)
    }

    pub fn name(&self) -> &str {
        &self.signature().name
    }

    fn encode(&self) -> Result<Bytes> {
        Ok(with_field(self.def.encode()?, FUNCTION_NODES, encode_all(&self.nodes)?))
    }
}

/// The signatures of the ops that a document can use: TensorFlow's, its functions, and the custom ops that it lists.
pub(crate) struct Ops(FxHashMap<String, OpDef>);

impl Ops {
    pub fn get(&self, op: &str) -> Option<&OpDef> {
        op_signature(op).or_else(|| self.0.get(op))
    }

    pub fn add(&mut self, signature: &OpDef) {
        self.0.insert(signature.name.clone(), signature.clone());
    }
}

impl Document {
    /// Opens the graph with these tags, as loading would choose it.
    pub fn open(path: &Path, tags: Option<&[String]>) -> Result<Self> {
        let file = ModelFile::open_with(path, Weights::Mapped)?;
        let (selected, content) = (file.select(tags)?, file.binary_form()?);
        let name = file.path.display().to_string();
        Self::take_apart(file, selected, content).context(name)
    }

    fn take_apart(ModelFile { path, folder, version, .. }: ModelFile, selected: usize, content: Bytes) -> Result<Self> {
        let (mut saved_model, mut meta, mut other_graphs) = <(Whole<SavedModel>, Whole<_>, [Vec<_>; 2])>::default();
        let mut graph: Whole<GraphDef> = if folder.is_some() {
            saved_model = Whole::decode(content)?;
            let mut before = saved_model.take::<MetaGraphDef>(&["meta_graphs"])?;
            let after = before.split_off(selected + 1);
            meta = before.remove(selected);
            other_graphs = [before, after];
            meta.take(&["graph_def"])?.pop().unwrap_or_default()
        } else {
            saved_model.saved_model_schema_version = 1;
            Whole::decode(content)?
        };
        let nodes = graph.take(&["node"])?;
        let function = |mut def: Whole<FunctionDef>| Ok(Function { nodes: def.take(&["node_def"])?, def });
        let functions = graph.take(&["library", "function"])?.into_iter().map(function).collect::<Result<_>>()?;
        let (is_flat, has_new_signatures, notes) = Default::default();
        Ok(Self {
            path,
            folder,
            version,
            meta,
            nodes,
            functions,
            graph,
            saved_model,
            other_graphs,
            is_flat,
            has_new_signatures,
            notes,
        })
    }

    pub(crate) fn ops(&self) -> Ops {
        let listed = self.meta.meta_info_def.iter().flat_map(|info| &info.stripped_op_list).flat_map(|list| &list.op);
        let signatures = listed.filter(|op| op_signature(&op.name).is_none());
        let signatures = signatures.chain(self.functions.iter().map(Function::signature));
        Ops(signatures.map(|signature| (signature.name.clone(), signature.clone())).collect())
    }

    /// The graph's nodes, and then each function's with its name.
    pub(crate) fn bodies(&self) -> impl Iterator<Item = (Option<&str>, &[Node])> {
        let functions = self.functions.iter().map(|function| (Some(function.name()), &function.nodes[..]));
        [(None, &self.nodes[..])].into_iter().chain(functions)
    }

    /// In the order of [`Self::bodies`].
    pub(crate) fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Vec<Node>> {
        [&mut self.nodes].into_iter().chain(self.functions.iter_mut().map(|function| &mut function.nodes))
    }

    pub(crate) fn encode_graph(&self) -> Result<Bytes> {
        let functions: Vec<_> = self.functions.iter().map(Function::encode).collect::<Result<_>>()?;
        // A message that is given twice is merged, so this adds to what is left of the library.
        let library = (!functions.is_empty()).then(|| with_field(Bytes::new(), FUNCTIONS, functions));
        Ok(with_field(with_field(self.graph.encode()?, NODES, encode_all(&self.nodes)?), LIBRARY, library))
    }

    fn encode_meta(&self) -> Result<Bytes> {
        Ok(with_field(self.meta.encode()?, GRAPH_DEF, [self.encode_graph()?]))
    }

    pub(crate) fn encode_saved_model(&self) -> Result<Bytes> {
        let [before, after] = &self.other_graphs;
        let graphs = [encode_all(before)?, vec![self.encode_meta()?], encode_all(after)?].concat();
        Ok(with_field(self.saved_model.encode()?, META_GRAPHS, graphs))
    }

    /// The document as the compiler sees it, with its state restored.
    pub(crate) fn load(&self) -> Result<Graph> {
        self.load_from(self.folder.clone())
    }

    /// With no folder nothing is restored, which is enough to infer shapes.
    pub(crate) fn load_from(&self, folder: Option<PathBuf>) -> Result<Graph> {
        let meta_graphs = vec![MetaGraphDef::decode(self.encode_meta()?)?];
        let file = ModelFile { meta_graphs, folder, path: self.path.clone(), version: None };
        Ok(Graph::new(file, 0, Weights::Mapped)?)
    }
}

fn encode_all<M: tfuse_format::Named>(messages: &[Whole<M>]) -> Result<Vec<Bytes>> {
    Ok(messages.iter().map(Whole::encode).collect::<Result<_, _>>()?)
}

fn with_field(message: Bytes, number: u32, values: impl IntoIterator<Item = Bytes>) -> Bytes {
    let mut bytes = Vec::from(message);
    values.into_iter().for_each(|value| prost_reflect::prost::encoding::bytes::encode(number, &value, &mut bytes));
    bytes.into()
}
