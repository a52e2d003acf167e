//! Holding a node to its op's signature, and filling in the attributes that follow from that.

use crate::attrs::{self, Attr};
use crate::dtype::DataType;
use crate::error::{Error, Result, ensure, fail};
use crate::library::Function;
use itertools::izip;
use std::ops::{Deref, Range};
use std::sync::Arc;
use tfuse_format::proto::op_def::ArgDef;
use tfuse_format::proto::{NodeDef, OpDef};
use tfuse_tf::{NO_BINDINGS, TypedNode};

#[derive(Clone)]
pub enum Signature {
    Op(&'static OpDef),
    Function(Arc<Function>),
}

impl Deref for Signature {
    type Target = OpDef;

    fn deref(&self) -> &OpDef {
        match self {
            Self::Op(op) => op,
            Self::Function(function) => function.signature(),
        }
    }
}

/// The dtypes of a node's inputs and outputs.
pub struct Types {
    pub inputs: Vec<DataType>,
    pub outputs: Vec<DataType>,
}

pub fn is_list(arg: &ArgDef) -> bool {
    !arg.number_attr.is_empty() || !arg.type_list_attr.is_empty()
}

pub fn blame(node: &NodeDef, error: Error) -> Error {
    error.at(format_args!("node '{}' ({})", node.name, node.op))
}

/// Sets the attributes that the dtypes of one input argument imply.
pub fn infer_attrs(node: &mut NodeDef, arg: &ArgDef, dtypes: &[DataType]) -> Result<()> {
    let implied = [
        (
            &arg.type_list_attr,
            (!arg.type_list_attr.is_empty()).then(|| attrs::type_list(dtypes.iter().map(|it| it.base()))),
        ),
        (&arg.number_attr, Some(Attr::I(dtypes.len() as i64))),
        (&arg.type_attr, dtypes.first().map(|dtype| Attr::Type(dtype.base().0))),
    ];
    for (name, value) in implied {
        let Some(value) = value.filter(|_| !name.is_empty()) else { continue };
        let set = node.attr.entry(name.clone()).or_insert_with(|| attrs::value(value.clone()));
        match (&set.value, &value) {
            (Some(set), _) if *set == value => {}
            (Some(Attr::Type(set)), Attr::Type(given)) => {
                fail!(
                    InvalidArgument,
                    "input '{}' is {}, but '{name}' is {}",
                    arg.name,
                    DataType(*given),
                    DataType(*set)
                )
            }
            _ => fail!(InvalidArgument, "input '{}' does not agree with attribute '{name}'", arg.name),
        }
    }
    Ok(())
}

impl Signature {
    pub fn calls_functions(&self) -> bool {
        matches!(self, Self::Function(_)) || self.attr.iter().any(|attr| matches!(&*attr.r#type, "func" | "list(func)"))
    }

    /// Adds the default attributes, and checks them all.
    pub fn complete(&self, node: &mut NodeDef, producer_version: i32) -> Result<Types> {
        if let Some(deprecation) = self.deprecation.as_ref().filter(|it| producer_version >= it.version) {
            fail!(Unimplemented, "the op was removed in graph version {}", deprecation.version);
        }
        for declared in &self.attr {
            if !node.attr.contains_key(&declared.name) {
                let Some(default) = &declared.default_value else {
                    fail!(InvalidArgument, "attribute '{}' is missing", declared.name);
                };
                node.attr.insert(declared.name.clone(), default.clone());
            }
            // Old files leave an empty list's value out.
            let given = node.attr.get_mut(&declared.name).expect("it is there by now");
            let checked = attrs::check(declared, given.value.get_or_insert_with(|| attrs::list(|_| ())));
            checked.map_err(|error| error.at(format_args!("attribute '{}'", declared.name)))?;
        }
        Ok(Types { inputs: self.dtypes(node, &self.input_arg)?, outputs: self.dtypes(node, &self.output_arg)? })
    }

    fn dtypes(&self, node: &NodeDef, args: &[ArgDef]) -> Result<Vec<DataType>> {
        let (typed, mut dtypes) = (TypedNode::new(node, self, &NO_BINDINGS), Vec::with_capacity(args.len()));
        for arg in args {
            let (count, named) =
                (typed.count(arg)?, [&arg.type_attr, &arg.type_list_attr].map(|it| typed.raw_attr(it)));
            let number = |position: usize| match named {
                [_, Some(Attr::List(list))] if !arg.type_list_attr.is_empty() => list.r#type[position],
                [Some(Attr::Type(dtype)), _] => *dtype,
                _ => arg.r#type,
            };
            for position in 0..count {
                let dtype = DataType(number(position));
                ensure!(dtype.is_valid(), "argument '{}' has no dtype", arg.name);
                dtypes.push(if arg.is_ref { dtype.reference() } else { dtype });
            }
        }
        Ok(dtypes)
    }

    /// The positions of each argument's tensors among those of all these.
    pub fn ranges<'a>(&self, node: &NodeDef, args: &'a [ArgDef]) -> Result<Vec<(&'a str, Range<usize>)>> {
        let (typed, mut end) = (TypedNode::new(node, self, &NO_BINDINGS), 0);
        let range = |arg: &'a ArgDef| {
            let start = end;
            end += typed.count(arg)?;
            Ok((arg.name.as_str(), start..end))
        };
        args.iter().map(range).collect()
    }

    /// How many tensors the named one of these arguments stands for.
    pub fn length(&self, node: &NodeDef, args: &[ArgDef], name: &str) -> Result<i32> {
        match args.iter().find(|arg| arg.name == name) {
            Some(arg) => Ok(TypedNode::new(node, self, &NO_BINDINGS).count(arg)? as i32),
            None => fail!(InvalidArgument, "{} has no argument '{name}' on that side", self.name),
        }
    }
}

pub fn check_inputs(wanted: &[DataType], given: &[DataType]) -> Result<()> {
    ensure!(wanted.len() == given.len(), "it takes {} inputs, not {}", wanted.len(), given.len());
    for (index, wanted, given) in izip!(0.., wanted, given) {
        ensure!(wanted.accepts(*given), "input {index} must be {wanted}, not {given}");
    }
    Ok(())
}
