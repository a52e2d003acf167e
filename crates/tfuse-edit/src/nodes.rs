//! Reading and making nodes.

use crate::document::Ops;
use anyhow::Result;
use tfuse_format::proto::attr_value::{ListValue, Value};
use tfuse_format::proto::op_def::ArgDef;
use tfuse_format::proto::{AttrValue, DataType, NameAttrList, NodeDef, OpDef, TensorShapeProto};
use tfuse_format::{Whole, shape_to_proto, tensor_to_proto};
use tfuse_tensor::Tensor;
use tfuse_tf::{NO_BINDINGS, TensorName, TypedNode};

pub type Node = Whole<NodeDef>;

pub const RESOURCE: i32 = DataType::DtResource as i32;
pub const VARIANT: i32 = DataType::DtVariant as i32;

/// The shapes that TensorFlow inferred when it wrote the node. It refuses a graph that contradicts them.
pub const INFERRED_SHAPES: &str = "_output_shapes";

/// An input or an output. Its dtype is as the file has it, since tfuse's own do not tell quantized ones apart.
#[derive(Clone, Copy, PartialEq)]
pub struct Slot {
    pub dtype: i32,
    pub is_ref: bool,
}

impl Ops {
    /// `None` for an unknown op, or where an attribute is missing or left to a caller.
    pub fn inputs(&self, node: &NodeDef) -> Option<Vec<Slot>> {
        self.slots(node, |signature| &signature.input_arg)
    }

    pub fn outputs(&self, node: &NodeDef) -> Option<Vec<Slot>> {
        self.slots(node, |signature| &signature.output_arg)
    }

    fn slots(&self, node: &NodeDef, side: fn(&OpDef) -> &[ArgDef]) -> Option<Vec<Slot>> {
        let (node, mut slots) = (self.typed(node)?, Vec::new());
        for arg in side(node.signature) {
            let dtypes = match (node.raw_attr(&arg.type_list_attr), node.raw_attr(&arg.type_attr)) {
                (Some(Value::List(list)), _) => list.r#type.clone(),
                (_, Some(&Value::Type(dtype))) => vec![dtype; node.count(arg).ok()?],
                _ if arg.r#type != 0 => vec![arg.r#type; node.count(arg).ok()?],
                _ => return None,
            };
            slots.extend(dtypes.into_iter().map(|dtype| Slot { dtype, is_ref: arg.is_ref }));
        }
        Some(slots)
    }

    pub fn typed<'a>(&'a self, node: &'a NodeDef) -> Option<TypedNode<'a>> {
        Some(TypedNode::new(node, self.get(&node.op)?, &NO_BINDINGS))
    }
}

pub fn is_placeholder(node: &NodeDef) -> bool {
    matches!(node.op.as_str(), "Placeholder" | "PlaceholderV2")
}

pub fn is_variable(node: &NodeDef) -> bool {
    matches!(node.op.as_str(), "VarHandleOp" | "VariableV2" | "Variable")
}

pub fn is_table(node: &NodeDef) -> bool {
    let op = node.op.trim_start_matches("Anonymous");
    ["HashTable", "MutableHashTable", "MutableDenseHashTable"].iter().any(|start| op.starts_with(start))
}

/// A table that nothing can change once it is filled.
pub fn is_static_table(node: &NodeDef) -> bool {
    node.op.trim_start_matches("Anonymous").starts_with("HashTable")
}

/// The op, whether or not it works on references.
pub fn plain_op(node: &NodeDef) -> &str {
    node.op.strip_prefix("Ref").unwrap_or(&node.op)
}

pub fn data_inputs(node: &NodeDef) -> impl Iterator<Item = TensorName<'_>> {
    node.input.iter().map(|input| TensorName::parse(input)).filter(|name| !name.is_control)
}

pub fn control_inputs(node: &NodeDef) -> impl Iterator<Item = &String> {
    node.input.iter().filter(|input| input.starts_with('^'))
}

pub fn functions_in<'n>(node: &'n mut NodeDef, attribute: &str) -> &'n mut [NameAttrList] {
    match node.attr.get_mut(attribute).and_then(|attr| attr.value.as_mut()) {
        Some(Value::Func(function)) => std::slice::from_mut(function),
        Some(Value::List(list)) => &mut list.func,
        _ => &mut [],
    }
}

pub fn attribute<'n>(node: &'n NodeDef, name: &str) -> Option<&'n Value> {
    node.attr.get(name)?.value.as_ref()
}

pub fn list_in<'n>(node: &'n mut NodeDef, name: &str) -> Option<&'n mut ListValue> {
    match node.attr.get_mut(name)?.value.as_mut()? {
        Value::List(list) => Some(list),
        _ => None,
    }
}

pub fn set(node: &mut NodeDef, name: &str, value: Value) {
    node.attr.insert(name.to_owned(), AttrValue { value: Some(value) });
}

pub fn type_list(dtypes: Vec<i32>) -> Value {
    Value::List(Box::new(ListValue { r#type: dtypes, ..ListValue::default() }))
}

/// A tensor as a graph's nodes name it.
pub fn tensor_name(node: &str, index: usize) -> String {
    if index == 0 { node.to_owned() } else { format!("{node}:{index}") }
}

pub fn shape(sizes: Option<&[Option<usize>]>) -> TensorShapeProto {
    let known = |sizes: &[Option<usize>]| shape_to_proto(sizes.iter().map(|size| size.map_or(-1, |size| size as i64)));
    sizes.map_or(TensorShapeProto { dim: Vec::new(), unknown_rank: true }, known)
}

pub fn new<const N: usize>(name: &str, op: &str, input: Vec<String>, attributes: [(&str, Value); N]) -> Node {
    let mut node = NodeDef { name: name.to_owned(), op: op.to_owned(), input, ..NodeDef::default() };
    attributes.into_iter().for_each(|(name, value)| set(&mut node, name, value));
    node.into()
}

pub fn constant(name: &str, value: &Tensor) -> Result<Node> {
    constant_as(name, value, tfuse_format::dtype_to_proto(value.dtype()))
}

pub fn constant_as(name: &str, value: &Tensor, dtype: i32) -> Result<Node> {
    let value = tfuse_format::proto::TensorProto { dtype, ..tensor_to_proto(value)? };
    Ok(new(name, "Const", Vec::new(), [("dtype", Value::Type(dtype)), ("value", Value::Tensor(Box::new(value)))]))
}

pub fn placeholder(name: &str, dtype: i32, sizes: Option<&[Option<usize>]>) -> Node {
    new(name, "Placeholder", Vec::new(), [("dtype", Value::Type(dtype)), ("shape", Value::Shape(shape(sizes)))])
}
