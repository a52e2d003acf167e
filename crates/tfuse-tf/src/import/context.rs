//! What an op's lowering sees.

use super::Importer;
use super::attr::FromAttr;
use super::body::Effects;
use super::node::TypedNode;
use crate::graph::Graph;
use crate::registry::{Argument, Registration};
use itertools::Itertools;
use std::cell::RefCell;
use std::ops::Deref;
use tfuse_format::proto::NameAttrList;
use tfuse_format::proto::attr_value::Value as Attr;
use tfuse_ir::{Builder, Origin, Value};
use tfuse_tensor::{DType, Error, ErrorKind, Result, Tensor, bail, ensure, unsupported};

/// Attributes that only steer where or how fast TensorFlow runs an op.
const HINTS: &[&str] =
    &["use_cudnn_on_gpu", "use_locking", "grad_a", "grad_b", "grad_x", "grad_y", "debug_name", "allowed_devices"];

/// One node being lowered. It is also the [`Builder`].
///
/// A lowering just asks for what it needs, such as `cx.shape(x)?` or `cx.integers(axes)?`. If only a run can tell,
/// the error makes the node an `Op::Late`, and the lowering is called again with that fact.
pub struct Import<'a> {
    pub(super) importer: &'a Importer<'a>,
    pub(super) node: TypedNode<'a>,
    pub(super) arguments: Vec<&'a [Value]>,
    pub(super) attrs_read: RefCell<Vec<&'a str>>,
}

impl Deref for Import<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.importer.builder
    }
}

impl<'a> Import<'a> {
    pub fn op_name(&self) -> &'a str {
        &self.node.def.op
    }

    pub fn node_name(&self) -> &'a str {
        &self.node.def.name
    }

    /// Tells this node from all others, and each inlined copy of it from the rest.
    pub fn node_path(&self) -> String {
        let origin = self.origin();
        std::iter::successors(Some(&origin), |origin| origin.caller()).filter_map(Origin::node).join(" in ")
    }

    /// The name under which nodes share a resource, if this one has any.
    pub fn shared_name(&self) -> Result<Option<String>> {
        let name: String = self.attr("shared_name")?;
        Ok(Some(self.name_in_container(&name)?).filter(|_| !name.is_empty()))
    }

    pub fn name_in_container(&self, name: &str) -> Result<String> {
        let container: String = self.attr("container")?;
        // The default container can also be asked for by name.
        Ok(format!("{}/{name}", if container.is_empty() { "localhost" } else { &container }))
    }

    /// Whether the node stands for an object of a TensorFlow 2 model, which lives as long as the model even if it
    /// has no name.
    pub fn is_saved_object(&self) -> bool {
        self.origin().caller().is_none() && self.graph().is_ok_and(|graph| graph.meta().object_graph_def.is_some())
    }

    /// All of the node's inputs, in order.
    pub fn inputs(&self) -> Vec<Value> {
        self.arguments.concat()
    }

    /// The position among [`Self::inputs`] of an argument, if this form of the op has it.
    pub fn input_position(&self, name: &str) -> Option<usize> {
        let argument = self.node.signature.input_arg.iter().position(|arg| arg.name == name)?;
        Some(self.arguments[..argument].iter().map(|values| values.len()).sum())
    }

    pub fn argument<T: Argument<'a>>(&self, index: usize) -> Result<T> {
        T::from_values(self.arguments.get(index).copied())
            .ok_or_else(|| Error::invalid(format_args!("input {index} is missing, or has too many tensors")))
    }

    /// An attribute, or its default. One that a lowering never reads must have its default, or the node is refused.
    pub fn attr<T: FromAttr>(&self, name: &'a str) -> Result<T> {
        self.attrs_read.borrow_mut().push(name);
        self.node.attr(name)
    }

    /// A tensor attribute. A few bytes of a file can stand for gigabytes, so these have a total.
    pub fn tensor_attr(&self, name: &'a str) -> Result<Tensor> {
        let (total, limit) = (&self.importer.expanded_bytes, tfuse_runtime::default_memory_limit() / 2);
        if total.get() > limit {
            let message = format_args!("the graph's constants take over {limit} bytes, which is half of the memory");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let tensor: Tensor = self.attr(name)?;
        if matches!(self.node.raw_attr(name), Some(Attr::Tensor(proto)) if proto.tensor_content.is_empty()) {
            total.set(total.get() + tensor.byte_size());
        }
        Ok(tensor)
    }

    /// For an attribute that some forms of the op do not have.
    pub fn attr_or<T: FromAttr>(&self, name: &'a str, otherwise: T) -> Result<T> {
        if self.node.raw_attr(name).is_some() { self.attr(name) } else { Ok(otherwise) }
    }

    /// A string attribute that names one of a few choices.
    pub fn choice<T: Copy>(&self, name: &'a str, choices: &[(&str, T)]) -> Result<T> {
        let given: String = self.attr(name)?;
        match choices.iter().find(|(text, _)| *text == given) {
            Some(&(_, choice)) => Ok(choice),
            None => unsupported!("attribute '{name}' is '{given}', not {}", choices.iter().map(|c| c.0).format(" or ")),
        }
    }

    /// The dtype that the node declares for one of its outputs.
    pub fn output_dtype(&self, index: usize) -> Result<DType> {
        let slots = self.node.slots(&self.node.signature.output_arg)?;
        slots.get(index).map(|slot| slot.dtype).ok_or_else(|| Error::invalid("the node has too few outputs"))
    }

    /// An axis that may count from the end, of a tensor of the given rank.
    pub fn axis(&self, axis: i64, rank: usize) -> Result<usize> {
        ensure!((-(rank as i64)..rank as i64).contains(&axis), "axis {axis} is out of range for rank {rank}");
        Ok(axis.rem_euclid(rank as i64) as usize)
    }

    /// The version of TensorFlow's graph format that wrote the node.
    pub fn producer_version(&self) -> i32 {
        self.importer.producer_version
    }

    /// The model that the node belongs to.
    pub fn graph(&self) -> Result<&'a Graph> {
        self.importer.graph()
    }

    pub fn phase(&self) -> super::Phase {
        self.importer.phase
    }

    /// In a session, the tensors of strings that the calling program gave. It may read the files that they name.
    pub fn named_files(&self) -> Result<Option<Vec<Value>>> {
        let Some(constants) = self.graph()?.named_files() else { return Ok(None) };
        let fed = self.importer.named_files.borrow().clone();
        Ok(Some([fed, vec![self.literal(constants.clone())?]].concat()))
    }

    /// Inlines a function of the graph's library.
    pub fn call(&self, function: &NameAttrList, arguments: &[Value]) -> Result<Vec<Value>> {
        self.importer.call(&function.name, &self.node.resolved(&function.attr), arguments, Effects::Declared)
    }

    /// Refuses an attribute that could have changed the result had the lowering known of it.
    pub(super) fn check_attrs(&self, registration: &Registration) -> Result<()> {
        let signature = self.node.signature;
        let args = signature.input_arg.iter().chain(&signature.output_arg);
        for (name, attr) in &self.node.def.attr {
            let name = name.as_str();
            let understood = name.starts_with('_')
                || self.attrs_read.borrow().contains(&name)
                || args
                    .clone()
                    .any(|arg| arg.type_attr == name || arg.number_attr == name || arg.type_list_attr == name)
                || registration.ignores.contains(&name)
                || HINTS.contains(&name);
            let value = self.node.resolve(attr);
            if !understood && value != self.node.default(name) {
                unsupported!("attribute '{name}'{} is not supported", value.and_then(brief).unwrap_or_default());
            }
        }
        Ok(())
    }

    pub(super) fn check_version(&self) -> Result<()> {
        if let Some(deprecation) = &self.node.signature.deprecation
            && self.producer_version() >= deprecation.version
        {
            bail!(
                "the op was removed in graph version {}, and this is {}",
                deprecation.version,
                self.producer_version()
            );
        }
        Ok(())
    }
}

fn brief(attr: &Attr) -> Option<String> {
    match attr {
        Attr::B(value) => Some(format!(" = {value}")),
        Attr::I(value) => Some(format!(" = {value}")),
        Attr::F(value) => Some(format!(" = {value}")),
        Attr::S(value) => Some(format!(" = {:?}", String::from_utf8_lossy(value))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::import::{NO_BINDINGS, Phase};
    use tfuse_format::proto::{AttrValue, DataType, NodeDef, TensorProto};

    #[test]
    fn constants_that_repeat_a_value_have_a_total() {
        let (dtype, tensor_shape) = (DataType::DtFloat as i32, Some(tfuse_format::shape_to_proto([1000])));
        let zeros = Attr::Tensor(TensorProto { dtype, tensor_shape, ..TensorProto::default() }.into());
        let attr = [("dtype", Attr::Type(dtype)), ("value", zeros)];
        let attr = attr.map(|(name, value)| (name.to_owned(), AttrValue { value: Some(value) })).into();
        let def = NodeDef { op: "Const".into(), attr, ..NodeDef::default() };
        let importer = Importer::new(None, 0, Phase::Serving);
        let lower = || importer.lower(TypedNode::new(&def, importer.signature("Const").unwrap(), &NO_BINDINGS), &[]);
        importer.expanded_bytes.set(tfuse_runtime::default_memory_limit() / 2 - 4000);
        assert!(lower().is_ok() && lower().is_ok());
        assert_eq!(lower().unwrap_err().kind(), ErrorKind::Limit);
    }
}
