//! From the graph IR to TFLite's operators.
//!
//! Every node is lowered, and one that ends a pattern reads the pattern's inputs. Pruning then drops its inside.

mod any_rank;
mod boxes;
mod complex;
mod control;
mod convolution;
mod elementwise;
mod host;
mod kept;
mod layout;
mod lists;
mod patterns;
mod products;
mod scatters;
mod sizes;
mod state;
mod tables;

pub use kept::has_builtin;
pub use state::State;

use crate::emit::{Emitter, known_sizes};
use crate::graph::{Builtin, Id, Program, Slot};
use itertools::{Itertools, izip};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::{Cell, RefCell};
use std::ops::Deref;
use tfuse_ir::{Block, Effect, Function, Node, Op, Reduction, Value};
use tfuse_tensor::{DType, Dim, Result, unsupported};

struct Lowering<'a> {
    function: &'a Function,
    emitter: Emitter,
    state: &'a State,
    tensors: RefCell<FxHashMap<Value, Id>>,
    /// The sizes that the open blocks have computed.
    sizes: RefCell<FxHashMap<Dim, Id>>,
    /// The first tensor of the innermost region.
    first_local: Cell<Id>,
    /// The results of scans of which only the last row is read, and so is all that their tensors hold.
    last_rows: RefCell<FxHashSet<Value>>,
    /// The real and imaginary parts of complex tensors.
    parts: RefCell<FxHashMap<Id, [Id; 2]>>,
}

impl Deref for Lowering<'_> {
    type Target = Emitter;

    fn deref(&self) -> &Emitter {
        &self.emitter
    }
}

/// The program has a fault in the place of each op that it needs and LiteRT lacks.
pub fn lower(function: &Function, state: &State) -> Program {
    let (emitter, tensors, sizes, first_local, last_rows, parts) = Default::default();
    let lowering = Lowering { function, emitter, state, tensors, sizes, first_local, last_rows, parts };
    let inputs = lowering.declare(&function.body.params);
    let outputs = lowering.body(&function.body, &inputs);
    lowering.emitter.finish(inputs, outputs)
}

impl<'a> Lowering<'a> {
    fn id(&self, value: Value) -> Id {
        self.tensors.borrow()[&value]
    }

    fn ids(&self, values: &[Value]) -> Vec<Id> {
        values.iter().map(|&value| self.id(value)).collect()
    }

    fn dims(&self, value: Value) -> Result<&'a [Dim]> {
        self.function.ty(value).dims().map(|dims| &dims[..])
    }

    fn slot(&self, value: Value) -> Slot {
        let ty = self.function.ty(value);
        Slot::new(ty.dtype, ty.shape.as_deref().map(known_sizes))
    }

    fn slots(&self, values: &[Value]) -> Vec<Slot> {
        values.iter().map(|&value| self.slot(value)).collect()
    }

    fn declare(&self, values: &[Value]) -> Vec<Id> {
        values.iter().map(|&value| self.tensor(self.slot(value))).collect()
    }

    /// Gives a value its tensor, and the tensor all that the value's type knows.
    fn bind(&self, value: Value, id: Id) {
        let ty = self.function.ty(value);
        let is_whole = ty.dtype != DType::Variant && !self.last_rows.borrow().contains(&value);
        let Some(dims) = ty.shape.as_deref().filter(|_| is_whole && self.data(id).is_none()) else {
            self.tensors.borrow_mut().insert(value, id);
            return;
        };
        let own = self.shape(id).filter(|own| own.len() == dims.len()).unwrap_or(vec![None; dims.len()]);
        let shape = Some(izip!(own, dims).map(|(own, dim)| dim.as_size().or(own)).collect());
        // What a region knows of a tensor from outside need not hold on other paths.
        let is_local_fact = id < self.first_local.get() && shape != self.shape(id);
        let id = if is_local_fact { self.reshape_to(id, self.shape_of(id)) } else { id };
        self.edit(id, |slot| (slot.shape, slot.source) = (shape, slot.source.or(Some(value))));
        self.tensors.borrow_mut().insert(value, id);
        // A broadcast is often left to the op that reads it, and asking for its shape would bring it back.
        if !matches!(self.producer(value), Some((Op::Broadcast(_), _))) {
            self.learn_sizes(id, dims);
        }
    }

    fn producer(&self, value: Value) -> Option<(&'a Op, &'a [Value])> {
        self.function.producer(value).map(|node| (&node.op, &node.inputs[..]))
    }

    /// Lowers a block's nodes, given its parameters' tensors, and returns those of its results.
    fn body(&self, block: &'a Block, inputs: &[Id]) -> Vec<Id> {
        izip!(&block.params, inputs).for_each(|(&param, &input)| self.bind(param, input));
        for node in block.nodes.iter().map(|&id| &self.function[id]) {
            let outer = self.set_origin(node.origin.clone());
            let outputs = self.node(node).unwrap_or_else(|cause| self.failed(node, &cause.to_string()));
            izip!(&node.outputs, outputs).for_each(|(&value, id)| self.bind(value, id));
            self.set_origin(outer);
        }
        self.ids(&block.results)
    }

    fn failed(&self, node: &Node, cause: &str) -> Vec<Id> {
        // A handle is no fault of its own.
        let inputs = self.ids(&node.inputs).into_iter().filter(|&id| self.dtype(id) != DType::Resource).collect_vec();
        let mut writes = false;
        self.function.walk_node(node, &mut |inner| {
            let has_handle = inner.inputs.iter().any(|&input| self.function.ty(input).dtype == DType::Resource);
            writes |= has_handle && self.function.effect(inner) == Effect::Writes;
        });
        if writes && !node.outputs.is_empty() {
            self.faults(cause, &inputs, Vec::new());
        }
        self.faults(cause, &inputs, self.slots(&node.outputs))
    }

    fn node(&self, node: &'a Node) -> Result<Vec<Id>> {
        match &node.op {
            // A converted model takes its inputs to be valid.
            Op::Check(_) => Ok(Vec::new()),
            Op::Measure => self.measure(node).map(|()| Vec::new()),
            Op::Fail(failure) => Err(failure.error()),
            Op::Case => self.case(node),
            Op::While => self.while_loop(node),
            Op::Scan(scan) => self.scan(node, scan),
            Op::Host(host) => self.host(node, host),
            _ => {
                let special = self.constant_result(node).or_else(|| self.pattern(node));
                Ok(vec![special.map_or_else(|| self.core(node), Ok)?])
            }
        }
    }

    /// Weights that are stored as integers are still to be widened and scaled.
    fn constant_result(&self, node: &Node) -> Option<Id> {
        let inputs = self.ids(&node.inputs);
        let sizes: Vec<usize> = inputs.iter().map(|&input| Some(self.data(input)?.len())).collect::<Option<_>>()?;
        let grows = self.function.ty(*node.outputs.first()?).static_len()? > sizes.into_iter().max()?;
        let is_static = node.op.dims().iter().all(|dim| dim.as_constant().is_some());
        if is_static && !grows { self.folded(&node.op, &inputs) } else { None }
    }

    fn core(&self, node: &'a Node) -> Result<Id> {
        if node.inputs.iter().chain(&node.outputs).any(|&value| self.function.ty(value).dtype == DType::C64)
            && let Some(result) = self.complex(node)?
        {
            return Ok(result);
        }
        if node.op.is_elementwise() {
            return self.elementwise(&node.op, &self.ids(&self.unbroadcast(node, 0)));
        }
        self.structured(node, &self.ids(&node.inputs))
    }

    /// A core op that is not elementwise, on the given tensors.
    fn structured(&self, node: &'a Node, inputs: &[Id]) -> Result<Id> {
        Ok(match (&node.op, inputs) {
            (Op::Const(literal), _) => self.literal(&literal.0),
            (Op::Dims(dims), _) => {
                let shape = dims.shape.iter().copied().map(Some).collect_vec();
                self.cast(self.reshape(self.size_vector(&dims.elements), &shape), dims.dtype)
            }
            (Op::Iota(dtype, count), _) => self.cast(self.iota(self.size(count)), *dtype),
            (Op::Reshape(dims), &[x]) => self.reshape_from(x, self.dims(node.inputs[0])?, dims),
            (Op::Transpose(order), &[x]) => self.transpose(x, order),
            (Op::Slice(ranges), &[x]) => self.slice_value(x, node.inputs[0], ranges)?,
            (Op::Broadcast(dims), &[x]) => self.broadcast(x, self.size_vector(dims)),
            (Op::Pad(amounts), &[x, filler]) => self.pad_by(x, amounts, filler),
            (Op::Concat(axis), parts) => self.concat(parts, *axis),
            (Op::Gather(_), &[_, indices]) if matches!(self.producer(node.inputs[0]), Some((Op::Iota(..), _))) => {
                self.cast(indices, self.function.ty(node.outputs[0]).dtype)
            }
            (Op::Gather(axis), &[x, indices]) => self.gather(x, indices, *axis),
            (Op::Reduce(reduction, axes), &[x]) => self.reduce(reducer(*reduction, self.dtype(x)), x, axes),
            (Op::Softmax, &[x]) => self.softmax(x),
            (Op::LogSoftmax, &[x]) => self.unary(Builtin::LogSoftmax, x),
            (Op::MatMul, _) => self.matmul(node),
            (Op::Conv(conv), _) => self.convolution(node, conv)?,
            (Op::ConvTranspose(conv), _) => self.transposed_convolution(node, conv)?,
            (Op::Pool(pooling, windows), &[x]) => self.pool(*pooling, x, self.dims(node.inputs[0])?, windows)?,
            _ => unsupported!("no builtin op computes it"),
        })
    }
}

fn reducer(reduction: Reduction, dtype: DType) -> Builtin {
    match (reduction, dtype) {
        (Reduction::Sum, _) => Builtin::Sum,
        (Reduction::Product, _) => Builtin::Product,
        (Reduction::Min, DType::Bool) => Builtin::All,
        (Reduction::Max, DType::Bool) => Builtin::Any,
        (Reduction::Min, _) => Builtin::ReduceMin,
        (Reduction::Max, _) => Builtin::ReduceMax,
    }
}
