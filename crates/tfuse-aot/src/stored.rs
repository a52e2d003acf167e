//! A plan's constants and host steps in the form that an object holds, and the nodes that have no such form.

use itertools::Itertools;
use std::collections::BTreeMap;
use std::fmt::Write;
use tfuse_eval::lists::{List, Recipe};
use tfuse_host::tables::{ExportTable, ImportTable, NewTable, Table};
use tfuse_image::{Constant, LinkedOp};
use tfuse_ir::{Function, HostOp, Node, Op, Origin};
use tfuse_runtime::{ALIGNMENT, default_memory_limit};
use tfuse_tensor::{Budget, DType, Error, Object, Result, Tensor, unsupported};

/// A program's code must reach its data within 2 GiB, and needs some of that for itself.
const MAX_WEIGHT_BYTES: usize = 3 << 29;

/// A longer list would bury the other causes.
const MAX_NODES_SHOWN: usize = 8;

#[derive(Default)]
pub struct Store {
    pub weights: Vec<u8>,
    /// The symbols of the host ops' builders.
    pub builders: Vec<String>,
}

impl Store {
    pub fn constant(&mut self, tensor: &Tensor) -> Result<Constant> {
        let (dtype, shape) = (tensor.dtype(), tensor.shape().to_vec());
        if dtype.is_plain() {
            let (offset, bytes) = (self.weights.len().next_multiple_of(ALIGNMENT), tensor.bytes()?);
            if offset + bytes.len() > MAX_WEIGHT_BYTES {
                unsupported!("the weights take over {} MiB, which is the limit for an object", MAX_WEIGHT_BYTES >> 20);
            }
            self.weights.resize(offset, 0);
            self.weights.extend(bytes);
            return Ok(Constant::Plain { dtype, shape, offset });
        }
        if dtype == DType::String {
            return Ok(Constant::Strings { shape, elements: tensor.as_slice()?.to_vec() });
        }
        if *tensor == Tensor::zeros(dtype, &shape)? {
            return Ok(Constant::Empty { dtype, shape });
        }
        let step = |(op, inputs): (Box<dyn HostOp>, Vec<Tensor>)| {
            let inputs = inputs.iter().map(|input| self.constant(input)).try_collect()?;
            Ok((LinkedOp::host(&*op, &mut self.builders)?, inputs))
        };
        recipe(tensor)?.into_iter().map(step).try_collect().map(Constant::Built)
    }

    pub fn host_step(&mut self, node: &Node) -> Result<LinkedOp> {
        LinkedOp::of(node, &mut self.builders)
    }
}

/// The ops that make a list or a table again.
fn recipe(tensor: &Tensor) -> Result<Recipe> {
    if let Ok(list) = List::of(tensor) {
        return list.recipe();
    }
    match tensor.item::<Object>().ok().and_then(Object::get::<Table>) {
        Some(table) if table.is_sealed() || table.is_left_alone() => {
            let pairs = ExportTable.run(vec![tensor.clone()], &Budget::with_memory(default_memory_limit()))?;
            Ok(vec![(Box::new(NewTable(table.ty().clone())), Vec::new()), (Box::new(ImportTable), pairs)])
        }
        _ if tensor.dtype() == DType::Resource => unsupported!("it uses state that lasts from one call to the next"),
        _ => unsupported!("it uses a variant that an object cannot hold"),
    }
}

/// Fails if any node cannot be stored, and names them by cause.
pub fn refuse_faults(function: &Function) -> Result<()> {
    let mut faults = BTreeMap::<String, Vec<Origin>>::new();
    function.walk(&function.body, &mut |node| {
        let constants = node.inputs.iter().filter_map(|&input| function.constant(input));
        let mut objects = constants.filter(|tensor| matches!(tensor.dtype(), DType::Resource | DType::Variant));
        let stored = objects.try_for_each(|object| Store::default().constant(object).map(drop));
        let is_open_ended = matches!(node.op, Op::Host(_) | Op::Late(_));
        let linked = || is_open_ended.then(|| Store::default().host_step(node)).transpose();
        if let Err(cause) = stored.and_then(|()| linked()) {
            faults.entry(cause.to_string()).or_default().push(node.origin.clone());
        }
    });
    if faults.is_empty() {
        return Ok(());
    }
    let mut text = "the model cannot be compiled ahead of time".to_owned();
    for (cause, nodes) in faults {
        let is_named = |origin: &Origin| origin.node().is_some();
        let has_names = nodes.iter().any(is_named);
        let nodes = nodes.iter().filter(|it| is_named(it) == has_names).map(Origin::to_string).unique().collect_vec();
        nodes.iter().take(MAX_NODES_SHOWN).for_each(|node| _ = write!(text, "\n{node}: {cause}"));
        if let Some(rest @ 1..) = nodes.len().checked_sub(MAX_NODES_SHOWN) {
            _ = write!(text, "\nand {rest} more nodes for the same cause");
        }
    }
    Err(Error::unsupported(text))
}
