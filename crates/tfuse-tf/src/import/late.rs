//! Nodes that are lowered at run time, once the rank, size or value that they need is known.

use super::{Importer, NO_BINDINGS, Phase, TypedNode};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tfuse_format::op_signature;
use tfuse_format::proto::Message;
use tfuse_format::proto::NodeDef;
use tfuse_ir::{Deferred, Effect, Function, Need, Op, Origin, Shared, Specialised, Type, Value};
use tfuse_tensor::{Error, ErrorKind, Result, Tensor, unsupported};

#[derive(Debug, Serialize, Deserialize)]
pub struct LateNode {
    pub op: String,
    /// A `NodeDef` with the node's name and attributes.
    node: Vec<u8>,
    producer_version: i32,
    has_effects: bool,
}

pub fn defer(node: TypedNode, producer_version: i32) -> Op {
    Op::Late(Shared(Arc::new(LateNode::new(node, producer_version))))
}

impl LateNode {
    pub fn new(node: TypedNode, producer_version: i32) -> Self {
        let mut attr = node.resolved(&node.def.attr);
        attr.retain(|name, _| !name.starts_with('_'));
        let encoded = NodeDef { name: node.def.name.clone(), attr, ..NodeDef::default() }.encode_to_vec();
        Self { op: node.def.op.clone(), node: encoded, producer_version, has_effects: node.has_effects() }
    }

    pub fn definition(&self) -> Result<NodeDef> {
        Ok(NodeDef { op: self.op.clone(), ..NodeDef::decode(&self.node[..]).map_err(Error::invalid)? })
    }
}

#[typetag::serde]
impl Deferred for LateNode {
    /// Starts from the inputs' ranks alone, and fixes one more fact each time that the lowering asks.
    fn specialise(&self, inputs: &[Tensor]) -> Result<Specialised> {
        let def = self.definition()?;
        let Some(signature) = op_signature(&def.op) else { unsupported!("the op {} is not supported", def.op) };
        let (mut fixed_shapes, mut fixed_values) = (false, Vec::new());
        loop {
            let importer = Importer::new(None, self.producer_version, Phase::Serving);
            let builder = &importer.builder;
            builder.set_origin(Origin::new(&def.name, &def.op, &Origin::default()));
            let mut values = Vec::new();
            for (position, input) in inputs.iter().enumerate() {
                let is_fixed = fixed_values.contains(&position);
                let open = || Type::new(input.dtype(), builder.fresh_shape(input.rank()));
                let param = builder.param(if fixed_shapes || is_fixed { Type::of(input) } else { open() });
                values.push(if is_fixed { builder.literal(input.clone())? } else { param });
            }
            let error = match importer.lower(TypedNode::new(&def, signature, &NO_BINDINGS), &values) {
                Ok(results) => return Ok(Specialised { function: importer.builder.finish(results), fixed_values }),
                Err(error) if error.kind() == ErrorKind::NotStatic => error,
                // With open sizes, a message would show symbols where the caller expects numbers.
                Err(_) if !fixed_shapes => {
                    fixed_shapes = true;
                    continue;
                }
                Err(error) => return Err(error),
            };
            let open = (0..inputs.len()).filter(|position| !fixed_values.contains(position));
            let sources = match builder.take_need() {
                Some(Need::Value(value)) => sources(&builder.function(), value),
                _ if fixed_shapes => {
                    values.iter().copied().filter(|&value| builder.dtype(value).is_integer()).collect()
                }
                _ => FxHashSet::default(),
            };
            let needed = open.filter(|&position| sources.contains(&values[position])).collect_vec();
            if needed.is_empty() && std::mem::replace(&mut fixed_shapes, true) {
                return Err(Error::unsupported(error));
            }
            fixed_values.extend(needed);
        }
    }

    fn effect(&self) -> Effect {
        if self.has_effects { Effect::Writes } else { Effect::Pure }
    }
}

/// A value and all that it is computed from.
fn sources(function: &Function, value: Value) -> FxHashSet<Value> {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![value]);
    while let Some(value) = pending.pop() {
        if seen.insert(value) {
            pending.extend(function.producer(value).iter().flat_map(|node| &node.inputs));
        }
    }
    seen
}
