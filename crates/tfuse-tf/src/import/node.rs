//! A node with its signature: its attributes, and how its inputs and outputs group into arguments.

use super::attr::FromAttr;
use crate::registry::{self, Registration};
use std::collections::BTreeMap;
use tfuse_format::proto::attr_value::Value as Attr;
use tfuse_format::proto::op_def::ArgDef;
use tfuse_format::proto::{AttrValue, NodeDef, OpDef};
use tfuse_format::{dtype_from_proto, op_signature};
use tfuse_tensor::{DType, Error, Result, bail, ensure};

/// The attributes that a call gives to a function, for the placeholders among those of its nodes.
pub type Bindings = BTreeMap<String, AttrValue>;

pub static NO_BINDINGS: Bindings = Bindings::new();

/// Bounds what a few bytes of attribute can make us allocate.
const MAX_LIST_LENGTH: usize = 1 << 20;

/// A file names each input, but outputs cost it nothing, and each is compiled.
const MAX_OUTPUT_LIST_LENGTH: usize = 1 << 16;

#[derive(Clone, Copy)]
pub struct TypedNode<'a> {
    pub def: &'a NodeDef,
    pub signature: &'a OpDef,
    pub registration: Option<&'static Registration>,
    bindings: &'a Bindings,
}

/// One input or output.
#[derive(Clone, Copy)]
pub struct Slot {
    pub dtype: DType,
    /// Whether it is one of TensorFlow 1's references, which the IR holds as a resource handle.
    pub is_ref: bool,
}

impl<'a> TypedNode<'a> {
    pub fn new(def: &'a NodeDef, signature: &'a OpDef, bindings: &'a Bindings) -> Self {
        Self { def, signature, registration: registry::find(&def.op), bindings }
    }

    pub fn resolve(&self, attr: &'a AttrValue) -> Option<&'a Attr> {
        match attr.value.as_ref()? {
            Attr::Placeholder(name) => self.bindings.get(name)?.value.as_ref(),
            value => Some(value),
        }
    }

    /// Attributes with no placeholder left in them.
    pub fn resolved(&self, attrs: &'a Bindings) -> Bindings {
        attrs.iter().map(|(name, attr)| (name.clone(), AttrValue { value: self.resolve(attr).cloned() })).collect()
    }

    pub fn default(&self, name: &str) -> Option<&'a Attr> {
        let default = |signature: &'a OpDef| {
            signature.attr.iter().find(|attr| attr.name == name)?.default_value.as_ref()?.value.as_ref()
        };
        default(self.signature).or_else(|| default(op_signature(self.registration?.names[0])?))
    }

    pub fn raw_attr(&self, name: &str) -> Option<&'a Attr> {
        self.def.attr.get(name).and_then(|attr| self.resolve(attr)).or_else(|| self.default(name))
    }

    pub fn attr<T: FromAttr>(&self, name: &str) -> Result<T> {
        let attr = self.raw_attr(name).ok_or_else(|| Error::invalid("it is missing"));
        attr.and_then(T::from_attr).map_err(|error| error.at(format_args!("attribute '{name}'")))
    }

    /// How many tensors an argument stands for.
    pub fn count(&self, arg: &ArgDef) -> Result<usize> {
        if !arg.type_list_attr.is_empty() {
            return match self.raw_attr(&arg.type_list_attr) {
                Some(Attr::List(list)) => Ok(list.r#type.len()),
                _ => bail!("attribute '{}': expected a list of dtypes", arg.type_list_attr),
            };
        }
        if arg.number_attr.is_empty() {
            return Ok(1);
        }
        let counts_outputs = self.signature.output_arg.iter().any(|output| output.number_attr == arg.number_attr);
        let most = if counts_outputs { MAX_OUTPUT_LIST_LENGTH } else { MAX_LIST_LENGTH };
        let count = self.attr(&arg.number_attr)?;
        ensure!(count <= most, "attribute '{}': {count} is over {most}", arg.number_attr);
        Ok(count)
    }

    pub fn slots(&self, args: &[ArgDef]) -> Result<Vec<Slot>> {
        let mut slots = Vec::with_capacity(args.len());
        for arg in args {
            let slot = |dtype| Slot { dtype, is_ref: arg.is_ref };
            if arg.type_list_attr.is_empty() {
                let dtype =
                    if arg.type_attr.is_empty() { dtype_from_proto(arg.r#type) } else { self.attr(&arg.type_attr) };
                slots.resize(slots.len() + self.count(arg)?, slot(dtype?));
            } else {
                slots.extend(self.attr::<Vec<DType>>(&arg.type_list_attr)?.into_iter().map(slot));
            }
        }
        Ok(slots)
    }

    /// The position among all outputs of the first tensor of an output argument.
    pub fn output_offset(&self, name: &str) -> Result<usize> {
        let Some(position) = self.signature.output_arg.iter().position(|arg| arg.name == name) else {
            bail!("node '{}' has no output '{name}'", self.def.name);
        };
        self.signature.output_arg[..position].iter().map(|arg| self.count(arg)).sum()
    }

    /// Whether running the node may matter even when nothing uses its outputs.
    pub fn has_effects(&self) -> bool {
        self.signature.is_stateful || self.signature.input_arg.iter().any(|arg| arg.is_ref)
    }
}

/// The functions that a node's attributes name, and its op, which may be one too.
pub fn functions_named_by(node: &NodeDef) -> impl Iterator<Item = &str> {
    let in_attrs = node.attr.values().flat_map(|attr| match &attr.value {
        Some(Attr::Func(function)) => std::slice::from_ref(&**function),
        Some(Attr::List(list)) => &list.func,
        _ => &[],
    });
    in_attrs.map(|function| function.name.as_str()).chain([node.op.as_str()])
}
