//! Nodes that stay whole, for a format that has an op of its own for them or hands them to TensorFlow.

use super::attr::{DeclaredShape, FromAttr};
use super::late::LateNode;
use super::{Bindings, Edge, Importer, NO_BINDINGS, TypedNode};
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
use tfuse_format::op_signature;
use tfuse_format::proto::{NodeDef, OpDef};
use tfuse_host::array::EnsureRank;
use tfuse_ir::{Deferred, Effect, HostOp, Origin, Type, Value};
use tfuse_tensor::{Budget, DType, Dim, ErrorKind, MAX_RANK, Result, Tensor, unsupported};

/// Chooses the nodes to keep.
pub type Keep<'a> = &'a dyn Fn(&Origin) -> bool;

/// Ops whose leading inputs can have only one rank, which an input of unknown rank therefore has.
const IMPLIED_RANKS: &[(&[&str], &[usize])] = &[
    (&["MatMul"], &[2, 2]),
    (&["Conv2D", "DepthwiseConv2dNative"], &[4, 4]),
    (&["AvgPool", "MaxPool", "LRN", "ResizeBilinear", "ResizeNearestNeighbor", "DepthToSpace", "SpaceToDepth"], &[4]),
];

#[derive(Debug, Serialize, Deserialize)]
pub struct Kept {
    node: LateNode,
    /// Whether the node has no lowering to fall back on.
    pub is_forced: bool,
}

impl Kept {
    pub fn op(&self) -> &str {
        &self.node.op
    }

    /// The node, without its inputs.
    pub fn definition(&self) -> Result<NodeDef> {
        self.node.definition()
    }

    /// An attribute, or its default.
    pub fn attr<T: FromAttr>(&self, name: &str) -> Result<T> {
        let Some(signature) = op_signature(self.op()) else { unsupported!("the op is not one of TensorFlow's") };
        TypedNode::new(&self.definition()?, signature, &NO_BINDINGS).attr(name)
    }
}

#[typetag::serde]
impl HostOp for Kept {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        tfuse_eval::run_function(&self.node.specialise(&inputs)?.function, inputs, budget)
    }

    fn effect(&self) -> Effect {
        self.node.effect()
    }
}

impl Importer<'_> {
    pub(super) fn lower_or_keep(&self, node: TypedNode, inputs: &[Value], keep: Keep) -> Result<Vec<Value>> {
        let (builder, inputs) = (&self.builder, &self.with_implied_shapes(node, inputs)?);
        let lowered = if keep(&builder.origin()) {
            self.drafted_types(node, inputs).and_then(|types| self.kept(node, inputs, types, false))
        } else {
            builder.attempt(|| self.lower(node, inputs))
        };
        match lowered {
            Err(error) if matches!(error.kind(), ErrorKind::NotStatic | ErrorKind::Unsupported) => {
                let dtypes = node.slots(&node.signature.output_arg)?.iter().map(|slot| slot.held_as()).collect();
                // Only the error can tell what is wrong inside a function.
                let has_functions = super::functions_named_by(node.def).any(|name| self.is_function(name));
                if has_functions {
                    return Err(tfuse_tensor::Error::unsupported(error));
                }
                self.kept(node, inputs, self.recorded_types(node, dtypes), true)
            }
            lowered => lowered,
        }
    }

    /// A custom op of which the model has no signature.
    pub(super) fn undeclared_node(&self, def: &NodeDef, bindings: &Bindings, inputs: &[Edge]) -> Result<Vec<Edge>> {
        let signature = OpDef::default();
        let node = TypedNode::new(def, &signature, bindings);
        let dtypes = if self.builder.origin().caller().is_none() {
            self.graph()?.undeclared_outputs(&def.name)?
        } else {
            // A function names an output by its place in a signature, so only a single one can be told.
            let like_input = || inputs.first().map(|edge| self.builder.dtype(edge.value));
            let dtype = node.attr("T").ok().or_else(like_input);
            match dtype.filter(|_| self.graph.is_some_and(|graph| graph.has_one_output_in_functions(def))) {
                Some(dtype) => vec![dtype],
                None => unsupported!("the model does not declare the outputs of this custom op"),
            }
        };
        let types = self.recorded_types(node, dtypes);
        let outputs = self.kept(node, &inputs.iter().map(|edge| edge.value).collect_vec(), types, true)?;
        Ok(outputs.into_iter().map(Edge::from).collect())
    }

    fn is_function(&self, name: &str) -> bool {
        self.graph.is_some_and(|graph| graph.function(name).is_some())
    }

    fn kept(&self, node: TypedNode, inputs: &[Value], types: Vec<Type>, is_forced: bool) -> Result<Vec<Value>> {
        self.builder.host_multi(Kept { node: LateNode::new(node, self.producer_version), is_forced }, inputs, types)
    }

    pub(super) fn with_implied_shapes(&self, node: TypedNode, inputs: &[Value]) -> Result<Vec<Value>> {
        let implied = IMPLIED_RANKS.iter().find(|(ops, _)| ops.contains(&node.def.op.as_str()));
        let mut inputs = inputs.to_vec();
        for (input, &rank) in izip!(&mut inputs, implied.map_or(&[][..], |(_, ranks)| ranks)) {
            if self.builder.ty(*input).shape.is_none() {
                let ty = Type::new(self.builder.dtype(*input), self.builder.fresh_shape(rank));
                *input = self.builder.host(EnsureRank { rank }, &[*input], ty)?;
            }
        }
        // Open channels are the filter's, as they are in all but a grouped convolution.
        if let ("Conv2D", [x, filter]) = (node.def.op.as_str(), &mut inputs[..]) {
            let axis = if node.attr::<String>("data_format")? == "NCHW" { 1 } else { 3 };
            let ([_, _, depth, _], shape) =
                (self.builder.shape_of_rank(*filter)?, self.builder.shape_of_rank::<4>(*x)?);
            if shape[axis].as_constant().is_none() {
                *x = self.builder.with_dim(*x, axis, depth)?;
            }
        }
        Ok(inputs)
    }

    /// The types that a lowering gives, with fresh dimensions for those that only its own ops define.
    fn drafted_types(&self, node: TypedNode, inputs: &[Value]) -> Result<Vec<Type>> {
        let builder = &self.builder;
        let outer_symbols = builder.function().symbol_count();
        let seen = |dim: &Dim| {
            if dim.mentions(|symbol| symbol.index as usize >= outer_symbols) {
                builder.fresh_dim()
            } else {
                dim.clone()
            }
        };
        let types = builder.region(|| self.lower(node, inputs))?.results.into_iter().map(|result| builder.ty(result));
        Ok(types
            .map(|ty| ty.shape.map_or(Type::unranked(ty.dtype), |dims| Type::new(ty.dtype, dims.iter().map(seen))))
            .collect())
    }

    /// With the shapes that TensorFlow inferred, if it saved them.
    fn recorded_types(&self, node: TypedNode, dtypes: Vec<DType>) -> Vec<Type> {
        let mut shapes = node.attr::<Vec<DeclaredShape>>("_output_shapes").unwrap_or_default().into_iter();
        let mut next = || shapes.next().flatten().filter(|shape| shape.len() <= MAX_RANK);
        dtypes.into_iter().map(|dtype| self.builder.declared_type(dtype, &next())).collect()
    }
}
