//! Eager execution: each op is a graph of one node, compiled once for its attributes and its inputs' dtypes.

use crate::attrs::{self, Attr};
use crate::dtype::DataType;
use crate::engine::{Config, Engine, Job, Key};
use crate::error::{Error, Result, ensure, fail};
use crate::graph::version;
use crate::handle::{Handle, Held};
use crate::library::Library;
use crate::signature::{Signature, Types, check_inputs, infer_attrs, is_list};
use crate::text::Text;
use itertools::{Itertools, izip};
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use prost::Message;
use smallvec::SmallVec;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};
use tfuse_format::GRAPH_VERSION;
use tfuse_format::proto::{GraphDef, NameAttrList, NodeDef};
use tfuse_tensor::{Shape, TensorView};
use tfuse_tf::{Endpoint, NO_BINDINGS, Port, TypedNode};

/// The combinations of an op, its attributes and its dtypes whose programs a context keeps.
const PROGRAMS: NonZero<usize> = NonZero::new(1024).unwrap();

pub struct ContextOptions {
    pub config: Config,
    pub placement_policy: i32,
}

/// `TFE_Context`.
pub struct Context {
    pub engine: Engine,
    library: RwLock<Library>,
    /// Counts the changes to the library, after which a function's name may mean something else.
    changes: AtomicUsize,
    /// It has no effect, as there is one device.
    pub placement_policy: AtomicI32,
}

impl Context {
    pub fn new(options: &ContextOptions) -> Result<Self> {
        Ok(Self {
            engine: Engine::new(tfuse_tf::Graph::empty_session(), &options.config, PROGRAMS)?,
            library: RwLock::default(),
            changes: 0.into(),
            placement_policy: options.placement_policy.into(),
        })
    }

    pub fn library(&self) -> RwLockReadGuard<'_, Library> {
        self.library.read()
    }

    pub fn change_library(&self) -> RwLockWriteGuard<'_, Library> {
        let library = self.library.write();
        self.changes.fetch_add(1, SeqCst);
        library
    }
}

/// `TFE_Op`.
#[derive(Clone)]
pub struct Op {
    pub context: Arc<Context>,
    pub name: Text,
    pub signature: Signature,
    pub device: Text,
    pub has_run: bool,
    /// Only its attributes are set.
    pub node: NodeDef,
    pub inputs: Vec<Arc<Handle>>,
    /// The first position and the length of each list that was added whole.
    lists: Vec<(usize, usize)>,
    /// From a setter that has no status to report to.
    error: Option<Error>,
}

impl Op {
    pub fn new(context: Arc<Context>, name: &str) -> Result<Self> {
        let signature = context.library.read().signature(name)?;
        let (has_run, node, inputs, lists, error) = Default::default();
        Ok(Self {
            context,
            name: Text::new(name),
            signature,
            device: Text::new(""),
            has_run,
            node,
            inputs,
            lists,
            error,
        })
    }

    /// As in TensorFlow, the first value stays.
    pub fn set_attr(&mut self, name: Result<&str>, value: Result<Attr>) -> Result<()> {
        let name = name.inspect_err(|error| self.error = Some(error.clone().at("an attribute's name")))?;
        let value = value.map_err(|error| error.at(format_args!("attribute '{name}'")));
        let value = value.inspect_err(|error| self.error = Some(error.clone()))?;
        self.node.attr.entry(name.to_owned()).or_insert(attrs::value(value));
        Ok(())
    }

    /// The op as the value of another's attribute.
    pub fn into_function(self) -> NameAttrList {
        attrs::function(&self.name, self.node.attr)
    }

    pub fn note_run(&mut self) {
        self.has_run = true;
        self.inputs.clear();
        self.lists.clear();
    }

    pub fn add_list(&mut self, inputs: Vec<Arc<Handle>>) {
        self.lists.push((self.inputs.len(), inputs.len()));
        self.inputs.extend(inputs);
    }

    /// The node, with the attributes that the inputs so far imply.
    pub fn inferred(&self) -> Result<NodeDef> {
        let mut node = NodeDef { name: self.name.to_string(), op: self.name.to_string(), ..self.node.clone() };
        let (dtypes, mut lists, mut first) = (self.dtypes(), self.lists.iter().peekable(), 0);
        for arg in &self.signature.input_arg {
            let count = match lists.next_if(|&&(start, _)| is_list(arg) && start <= first) {
                Some(&(_, length)) => length,
                None => match TypedNode::new(&node, &self.signature, &NO_BINDINGS).count(arg) {
                    Ok(count) => count,
                    Err(_) => break,
                },
            };
            let Some(dtypes) = dtypes.get(first..first + count) else { break };
            infer_attrs(&mut node, arg, dtypes)?;
            first += count;
        }
        Ok(node)
    }

    fn dtypes(&self) -> Vec<DataType> {
        self.inputs.iter().map(|input| input.dtype).collect()
    }

    /// The position and shape of a convolution's filter. Compiled for that shape, the op is several times as fast.
    fn filter(&self) -> Option<(usize, &Shape)> {
        let position = self.signature.input_arg.iter().position(|arg| arg.name == "filter")?;
        Some((position, &self.inputs.get(position)?.shape))
    }

    /// Fails if there are more results than the caller has room for.
    pub fn execute(&self, room: usize) -> Result<Vec<Arc<Handle>>> {
        self.error.clone().map_or(Ok(()), Err)?;
        let held: SmallVec<[Held; 4]> = self.inputs.iter().map(|input| input.held()).try_collect()?;
        let views: SmallVec<[TensorView; 4]> = held.iter().map(Held::view).try_collect()?;

        let library = if self.signature.calls_functions() { self.context.changes.load(SeqCst) } else { 0 };
        let mut key = Key::default();
        key.add(self.inputs.iter().map(|input| input.dtype.0 as usize).chain([library, room]));
        key.add(self.lists.iter().flat_map(|&(first, length)| [first, length]));
        key.add(self.filter().iter().flat_map(|(_, shape)| shape.iter().copied()));
        key.add_bytes(self.name.as_bytes());
        key.add_bytes(&self.node.encode_to_vec());

        let job = || self.job(&views, room).map_err(|error| error.at(&self.name));
        let results = self.context.engine.run(key, job, &views, tfuse::RunOptions::new())?;
        Ok(results.into_iter().map(|(dtype, value)| Handle::of(dtype, value)).collect())
    }

    fn job(&self, views: &[TensorView], room: usize) -> Result<Job> {
        let mut node = self.inferred()?;
        // TensorFlow has another code for those that the results' dtypes depend on.
        let named =
            self.signature.output_arg.iter().flat_map(|it| [&it.type_attr, &it.number_attr, &it.type_list_attr]);
        let typed = TypedNode::new(&node, &self.signature, &NO_BINDINGS);
        if let Some(missing) = named.filter(|name| !name.is_empty()).find(|name| typed.raw_attr(name).is_none()) {
            fail!(NotFound, "attribute '{missing}' is missing");
        }
        let Types { inputs, outputs } = self.signature.complete(&mut node, GRAPH_VERSION)?;
        let has_refs = inputs.iter().chain(&outputs).any(|dtype| dtype.is_ref());
        ensure!(!has_refs, "an op on references cannot run eagerly");
        check_inputs(&inputs, &self.dtypes())?;
        ensure!(outputs.len() <= room, "it has {} results, and there is room for {room}", outputs.len());

        // No op or function has a space in its name.
        node.input = (0..views.len()).map(|index| format!("input {index}")).collect();
        let output = |(index, dtype): (usize, &DataType)| {
            Ok(Port::new(&format!("{}:{index}", node.name), dtype.held_as()?, None))
        };
        let mut endpoint = Endpoint {
            inputs: izip!(&node.input, views).map(|(name, view)| Port::new(name, view.dtype(), None)).collect(),
            outputs: outputs.iter().enumerate().map(output).collect::<Result<_>>()?,
            targets: vec![node.name.clone()],
        };
        if let Some((position, shape)) = self.filter() {
            endpoint.inputs[position].shape = Some(shape.iter().copied().map(Some).collect());
        }
        let nodes = vec![node];
        let library = Some(self.context.library.read().needed_by(&nodes));
        let graph = GraphDef { node: nodes, library, versions: Some(version()), ..GraphDef::default() };
        Ok(Job { graph, endpoint, named_files: Vec::new(), output_types: outputs })
    }
}
