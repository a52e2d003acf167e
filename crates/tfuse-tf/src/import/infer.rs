//! The shapes of one node's outputs, from what is known of its inputs. For most ops, its lowering tells them.

use super::{DeclaredShape, Importer, NO_BINDINGS, Phase, TypedNode, declared_contents};
use crate::Graph;
use crate::endpoint::is_shape_unwritten;
use itertools::{Itertools, izip};
use tfuse_format::proto::attr_value::Value as Attr;
use tfuse_format::proto::{NodeDef, OpDef};
use tfuse_format::{full_shape_from_proto, op_signature};
use tfuse_ir::{Builder, Type, Value};
use tfuse_tensor::{DType, Dim, ErrorKind, Result, Tensor, bail};

/// Shapes, axes and paddings are shorter than this. Longer values are not followed.
const MAX_ELEMENTS: usize = 128;
/// The same for strings, which would have whole images decoded.
const MAX_BYTES: usize = 1024;

/// What is known of a tensor before any run.
#[derive(Clone, Debug, Default)]
pub struct Known {
    pub shape: DeclaredShape,
    /// The shape of the tensors inside a variable or a list.
    contents: DeclaredShape,
    /// A small constant.
    pub value: Option<Tensor>,
    /// The elements of a short vector of integers, of which only some are known.
    elements: Option<Vec<Option<i64>>>,
}

impl Known {
    fn shaped(shape: DeclaredShape) -> Self {
        Self { shape, ..Self::default() }
    }

    fn without_value(&self) -> Self {
        Self { contents: self.contents.clone(), ..Self::shaped(self.shape.clone()) }
    }

    /// Adds what another account of the shape says. Fails if the two cannot both hold.
    pub fn merge_shape(&mut self, other: &DeclaredShape) -> Result<()> {
        let (Some(own), Some(other)) = (&mut self.shape, other) else {
            self.shape = self.shape.take().or_else(|| other.clone());
            return Ok(());
        };
        if own.len() != other.len() || izip!(&*own, other).any(|(a, b)| a.zip(*b).is_some_and(|(a, b)| a != b)) {
            bail!("the shapes {} and {} do not agree", text(own), text(other));
        }
        izip!(own, other).for_each(|(own, other)| *own = own.or(*other));
        Ok(())
    }

    fn build(&self, builder: &Builder, dtype: DType) -> Result<Value> {
        if let Some(value) = self.value.as_ref().filter(|value| value.dtype() == dtype) {
            return builder.literal(value.clone());
        }
        if let Some(elements) = self.elements.as_ref().filter(|_| dtype.is_integer()) {
            let unknown = || builder.dim(builder.param(Type::scalar(dtype)));
            let dims: Vec<Dim> =
                elements.iter().map(|known| known.map_or_else(unknown, |n| Ok(n.into()))).try_collect()?;
            return builder.dims_vector(dtype, &dims);
        }
        let contents = declared_contents(&self.contents);
        Ok(builder.param(Type { contents, ..builder.declared_type(dtype, &self.shape) }))
    }

    fn of(builder: &Builder, value: Value) -> Self {
        let ty = builder.ty(value);
        let is_short = ty.dtype.is_plain() && ty.static_len().is_some_and(|len| len <= MAX_ELEMENTS);
        let is_vector = ty.shape.as_ref().is_some_and(|shape| shape.len() == 1);
        let is_small = |tensor: &Tensor| is_short || ty.dtype == DType::String && tensor.byte_size() <= MAX_BYTES;
        let constant = builder.as_constant(value).filter(is_small);
        let has_elements = constant.is_none() && is_short && is_vector && matches!(ty.dtype, DType::I32 | DType::I64);
        let elements = has_elements.then(|| builder.dims(value).ok()).flatten();
        Self {
            shape: ty.shape.as_ref().map(|shape| shape.iter().map(Dim::as_size).collect()),
            contents: ty.contents.shape().map(|shape| shape.iter().map(|dim| dim.as_ref()?.as_size()).collect()),
            value: constant,
            elements: elements.map(|dims| dims.iter().map(Dim::as_constant).collect()),
        }
    }
}

fn text(shape: &[Option<usize>]) -> String {
    format!("[{}]", shape.iter().map(|size| size.map_or("?".to_owned(), |size| size.to_string())).format(", "))
}

/// What is known of a node's first outputs, if anything. Fails only if no inputs of these shapes could suit it.
pub fn infer_outputs(def: &NodeDef, inputs: &[Known], producer_version: i32) -> Result<Vec<Known>> {
    let Some(signature) = op_signature(&def.op) else { return Ok(Vec::new()) };
    match outputs(TypedNode::new(def, signature, &NO_BINDINGS), inputs, producer_version) {
        Err(error) if error.kind() != ErrorKind::Invalid => Ok(Vec::new()),
        outputs => outputs,
    }
}

fn outputs(node: TypedNode, inputs: &[Known], producer_version: i32) -> Result<Vec<Known>> {
    let (op, scalar) = (node.def.op.as_str(), || Known::shaped(Some(Vec::new())));
    Ok(match (op.strip_prefix("Ref").unwrap_or(op), inputs) {
        ("Const" | "HostConst", _) => vec![constant(node)?],
        ("Placeholder" | "PlaceholderV2" | "PlaceholderWithDefault", _) => {
            let shape = node.attr::<DeclaredShape>("shape")?;
            vec![Known::shaped(shape.filter(|shape| !is_shape_unwritten(op, shape, producer_version)))]
        }
        ("Variable", _) => vec![Known::shaped(node.attr::<DeclaredShape>("shape")?.filter(|shape| !shape.is_empty()))],
        ("VariableV2" | "TemporaryVariable", _) => vec![Known::shaped(node.attr("shape")?)],
        ("VarHandleOp", _) => vec![Known { contents: node.attr("shape")?, ..scalar() }],
        ("Assign", [variable, value]) => {
            let mut assigned = value.without_value();
            if node.attr("validate_shape")? {
                assigned.merge_shape(&variable.shape)?;
            }
            vec![assigned]
        }
        ("Switch", [data, _]) => vec![data.without_value(); 2],
        // A loop's variable may change its shape from one iteration to the next.
        ("Enter", _) if !node.attr::<bool>("is_constant")? => Vec::new(),
        ("Enter" | "Exit" | "NextIteration" | "LoopCond" | "DestroyTemporaryVariable", [data]) => {
            vec![data.without_value()]
        }
        ("Merge", _) => {
            vec![Known::shaped(inputs.iter().map(|it| it.shape.clone()).reduce(common).flatten()), scalar()]
        }
        (_, [variable, ..]) if returns_its_reference(node.signature) => vec![variable.without_value()],
        _ if node.signature.attr.iter().any(|attr| attr.r#type.contains("func")) => {
            // Other ops give the shapes of elements under the same name.
            let is_control = matches!(op.trim_start_matches("Stateless"), "If" | "Case" | "While");
            let shapes = node.attr::<Vec<DeclaredShape>>("output_shapes").ok().filter(|_| is_control);
            shapes.into_iter().flatten().map(Known::shaped).collect()
        }
        _ => lowered(node, inputs, producer_version).or_else(|error| {
            // TensorFlow leaves most faults that lie in the attributes alone for a run to find.
            let for_any_inputs = lowered(node, &vec![Known::default(); inputs.len()], producer_version);
            if for_any_inputs.err().as_ref() == Some(&error) { Ok(Vec::new()) } else { Err(error) }
        })?,
    })
}

fn returns_its_reference(signature: &OpDef) -> bool {
    [&signature.input_arg, &signature.output_arg].iter().all(|args| args.first().is_some_and(|arg| arg.is_ref))
}

fn common(a: DeclaredShape, b: DeclaredShape) -> DeclaredShape {
    let (a, b) = a.zip(b).filter(|(a, b)| a.len() == b.len())?;
    Some(izip!(a, b).map(|(a, b)| a.filter(|_| a == b)).collect())
}

fn constant(node: TypedNode) -> Result<Known> {
    let Some(Attr::Tensor(tensor)) = node.raw_attr("value") else { bail!("attribute 'value' must be a tensor") };
    let shape = full_shape_from_proto(tensor.tensor_shape.as_ref())?;
    let is_short = shape.iter().product::<usize>() <= MAX_ELEMENTS;
    let value = is_short.then(|| node.attr::<Tensor>("value").ok()).flatten();
    let is_small = |value: &Tensor| value.dtype().is_plain() || value.byte_size() <= MAX_BYTES;
    Ok(Known { value: value.filter(is_small), ..Known::shaped(Some(shape.into_iter().map(Some).collect())) })
}

fn lowered(node: TypedNode, inputs: &[Known], producer_version: i32) -> Result<Vec<Known>> {
    let graph = Graph::empty_session();
    let importer = Importer::new(Some(&graph), producer_version, Phase::Serving);
    let builder = &importer.builder;
    let build = |(slot, known): (super::Slot, &Known)| match slot.is_ref {
        true => {
            Known { contents: known.shape.clone(), ..Known::shaped(Some(Vec::new())) }.build(builder, DType::Resource)
        }
        false => known.build(builder, slot.dtype),
    };
    let values: Vec<Value> = izip!(node.slots(&node.signature.input_arg)?, inputs).map(build).try_collect()?;
    let outputs = importer.lower(node, &importer.with_implied_shapes(node, &values)?)?;
    Ok(outputs.into_iter().map(|value| Known::of(builder, value)).collect())
}
