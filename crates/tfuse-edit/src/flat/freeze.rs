//! Turning variables into constants.
//!
//! A variable's value takes the place of its handle, along every edge that the handle travels. A function that it enters
//! is copied for that. A variable that reaches an op which needs the real thing stays.

use crate::body::{Links, Names};
use crate::document::{Document, Function, Ops};
use crate::nodes::{self, INFERRED_SHAPES, Node, attribute, control_inputs, functions_in, list_in, set, shape};
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tfuse_format::proto::attr_value::Value;
use tfuse_format::proto::{DataType, NodeDef};
use tfuse_tensor::Tensor;
use tfuse_tf::TensorName;

const MAX_DEPTH: usize = 128;

/// A variable that is taken to be constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Carried {
    pub id: usize,
    pub dtype: i32,
    /// Whether it is one of TensorFlow 1's references, which any op can read.
    pub is_ref: bool,
}

/// By position among a node's inputs or outputs, or among a function's arguments or results.
type Carrying = BTreeMap<usize, Carried>;

/// For each variable that must stay, a node that needs it.
pub type Needed = FxHashMap<usize, String>;

impl Document {
    /// Rewrites the readers of some nodes, as if those were constants. The result is sound only if none is needed.
    pub(super) fn read_as_constants(&mut self, variables: &FxHashMap<String, Carried>) -> Result<Needed> {
        let (ops, functions) = (self.ops(), std::mem::take(&mut self.functions));
        let positions = functions.iter().map(|function| function.name().to_owned()).zip(0..).collect();
        let mut pass = Pass { ops, functions, positions, copies: FxHashMap::default(), needed: Needed::default() };
        let mut tensors = variables.iter().map(|(name, &carried)| ((name.clone(), 0), carried)).collect();
        pass.body(&mut self.nodes, &mut tensors, 0)?;
        self.functions = pass.functions;
        Ok(pass.needed)
    }
}

struct Pass {
    ops: Ops,
    functions: Vec<Function>,
    positions: FxHashMap<String, usize>,
    /// The name of each copy, and what its results carry.
    copies: FxHashMap<(String, Carrying), (String, Carrying)>,
    needed: Needed,
}

type Tensors = FxHashMap<(String, usize), Carried>;

fn carried_by<'t>(tensors: &Tensors, names: impl Iterator<Item = &'t String>) -> Carrying {
    let names = names.map(|name| TensorName::parse(name)).filter(|name| !name.is_control).enumerate();
    names.filter_map(|(index, name)| Some((index, *tensors.get(&(name.node.to_owned(), name.index))?))).collect()
}

impl Pass {
    fn body(&mut self, nodes: &mut Vec<Node>, tensors: &mut Tensors, depth: usize) -> Result<()> {
        let (mut names, mut added) = (Names::of(nodes), Vec::new());
        for position in Links::new(nodes, &self.ops).order(nodes)? {
            let node = &mut nodes[position];
            let inputs = carried_by(tensors, node.input.iter());
            if inputs.is_empty() {
                continue;
            }
            match self.rewrite(node, &inputs, &mut names, &mut added, depth)? {
                Some(outputs) => tensors.extend(outputs.into_iter().map(|(at, it)| ((node.name.clone(), at), it))),
                None => {
                    let slots = self.ops.inputs(node).unwrap_or_default();
                    let is_read = |at: usize, it: &Carried| it.is_ref && slots.get(at).is_some_and(|slot| !slot.is_ref);
                    for (_, variable) in inputs.into_iter().filter(|(at, it)| !is_read(*at, it)) {
                        self.needed.entry(variable.id).or_insert_with(|| format!("'{}' ({})", node.name, node.op));
                    }
                }
            }
        }
        nodes.extend(added);
        Ok(())
    }

    /// Returns what the node's outputs carry, or `None` if it is left alone.
    fn rewrite(
        &mut self,
        node: &mut Node,
        inputs: &Carrying,
        names: &mut Names,
        added: &mut Vec<Node>,
        depth: usize,
    ) -> Result<Option<Carrying>> {
        let Some(&first) = inputs.values().next() else { return Ok(None) };
        let dtype = || Value::Type(first.dtype);
        let own = |name: &str, otherwise: Value| attribute(node, name).cloned().unwrap_or(otherwise);
        let indices = || ("Tindices", own("Tindices", Value::Type(DataType::DtInt32.into())));
        let (name, input) = (&node.name, node.input.clone());
        // Inside a loop or a branch, a constant needs an input to tie it there.
        let tied = |mut constant: Node| {
            constant.input.push(format!("^{}", TensorName::parse(&node.input[0]).node));
            constant.input.extend(control_inputs(node).cloned());
            constant
        };
        let mut replacement = match node.op.as_str() {
            "ReadVariableOp" => nodes::new(name, "Identity", input, [("T", dtype())]),
            "ResourceGatherNd" => nodes::new(name, "GatherNd", input, [("Tparams", dtype()), indices()]),
            "ResourceGather" => {
                // A negative number of batch dimensions counts from a rank that is not known here.
                let Value::I(axis @ 0..) = own("batch_dims", Value::I(0)) else { return Ok(None) };
                let constant = tied(nodes::constant(&names.fresh(&format!("{name}/axis")), &Tensor::scalar(axis))?);
                let input = [&input[..2.min(input.len())], std::slice::from_ref(&constant.name)].concat();
                let axis_dtype = ("Taxis", Value::Type(DataType::DtInt64.into()));
                added.push(constant);
                let attributes = [("Tparams", dtype()), indices(), axis_dtype, ("batch_dims", Value::I(axis))];
                nodes::new(name, "GatherV2", input, attributes)
            }
            "VariableShape" => {
                let out_type = own("out_type", Value::Type(DataType::DtInt32.into()));
                nodes::new(name, "Shape", input, [("T", dtype()), ("out_type", out_type)])
            }
            "VarIsInitializedOp" | "IsVariableInitialized" => tied(nodes::constant(name, &Tensor::scalar(true))?),
            _ => return self.pass_through(node, inputs, first, depth),
        };
        replacement.device = node.device.clone();
        *node = replacement;
        Ok(Some(Carrying::new()))
    }

    /// For the ops that only hand a handle on.
    fn pass_through(
        &mut self,
        node: &mut NodeDef,
        inputs: &Carrying,
        first: Carried,
        depth: usize,
    ) -> Result<Option<Carrying>> {
        let outputs = match (node.op.clone().as_str(), first.is_ref) {
            (op @ ("RefIdentity" | "RefEnter" | "RefSwitch"), true)
            | (op @ ("Identity" | "Enter" | "Switch"), false) => {
                node.op = op.trim_start_matches("Ref").to_owned();
                set(node, "T", Value::Type(first.dtype));
                (0..if node.op == "Switch" { 2 } else { 1 }).map(|output| (output, first)).collect()
            }
            (_, true) => return Ok(None),
            ("IdentityN", _) => retyped(node, "T", inputs.clone()),
            ("While" | "StatelessWhile", _) => {
                let Some(results) = self.enter(node, &["cond", "body"], inputs, depth)? else { return Ok(None) };
                if results[1..] != [inputs.clone()] {
                    return Ok(None);
                }
                retyped(node, "T", inputs.clone())
            }
            (op, _) => {
                let (functions, skipped): (&[_], _) = match op {
                    "PartitionedCall" | "StatefulPartitionedCall" => (&["f"], 0),
                    "If" | "StatelessIf" => (&["then_branch", "else_branch"], 1),
                    "Case" | "StatelessCase" => (&["branches"], 1),
                    _ => return Ok(None),
                };
                let arguments: Carrying = inputs.iter().map(|(at, &it)| (at.saturating_sub(skipped), it)).collect();
                let results = self.enter(node, functions, &arguments, depth)?;
                let Some(Ok(results)) = results.map(|results| results.into_iter().all_equal_value()) else {
                    return Ok(None);
                };
                retyped(node, "Tin", arguments);
                retyped(node, "Tout", results)
            }
        };
        if let Some(list) = list_in(node, "output_shapes") {
            let shapes = list.shape.iter_mut().enumerate().filter(|(at, _)| outputs.contains_key(at));
            shapes.for_each(|(_, declared)| *declared = shape(None));
        }
        node.attr.retain(|name, _| name != INFERRED_SHAPES && name != "_read_only_resource_inputs");
        Ok(Some(outputs))
    }

    /// Makes a node call copies of the functions in some attributes, and returns what each one's results carry.
    fn enter(
        &mut self,
        node: &mut NodeDef,
        attributes: &[&str],
        arguments: &Carrying,
        depth: usize,
    ) -> Result<Option<Vec<Carrying>>> {
        let mut all_results = Vec::new();
        for attribute in attributes {
            for called in functions_in(node, attribute) {
                let Some((name, results)) = self.copy(&called.name, arguments, depth)? else { return Ok(None) };
                called.name = name;
                all_results.push(results);
            }
        }
        Ok(Some(all_results))
    }

    fn copy(&mut self, name: &str, arguments: &Carrying, depth: usize) -> Result<Option<(String, Carrying)>> {
        let key = (name.to_owned(), arguments.clone());
        if let Some(known) = self.copies.get(&key) {
            return Ok(Some(known.clone()));
        }
        ensure!(depth < MAX_DEPTH, "function '{name}' is recursive, or over {MAX_DEPTH} calls deep");
        let position = *self.positions.get(name).with_context(|| format!("there is no function '{name}'"))?;
        let (mut function, mut tensors) = (self.functions[position].clone(), Tensors::default());
        let mut signature = function.signature().clone();
        if !signature.attr.is_empty() {
            return Ok(None);
        }
        for (at, arg) in signature.input_arg.iter().enumerate() {
            tensors.extend(arguments.get(&at).map(|&it| ((arg.name.clone(), 0), it)));
        }
        function.number_outputs(&self.ops)?;
        self.body(&mut function.nodes, &mut tensors, depth + 1)?;
        let results =
            carried_by(&tensors, signature.output_arg.iter().filter_map(|arg| function.def.ret.get(&arg.name)));
        function.name_outputs(&self.ops)?;

        for (args, carrying) in [(&mut signature.input_arg, arguments), (&mut signature.output_arg, &results)] {
            for (arg, it) in args.iter_mut().enumerate().filter_map(|(at, arg)| Some((arg, carrying.get(&at)?))) {
                (arg.r#type, arg.handle_data) = (it.dtype, Vec::new());
            }
        }
        let def = &mut *function.def;
        def.attr.remove("_input_shapes");
        def.arg_attr.retain(|&at, _| !arguments.contains_key(&(at as usize)));
        def.resource_arg_unique_id.retain(|&at, _| !arguments.contains_key(&(at as usize)));
        let mut names = (self.functions.len()..).map(|number| format!("{name}_frozen_{number}"));
        signature.name = names.find(|name| !self.positions.contains_key(name)).expect("the numbers have no end");
        self.ops.add(&signature);
        self.positions.insert(signature.name.clone(), self.functions.len());
        let copy = (def.signature.insert(signature).name.clone(), results);
        self.functions.push(function);
        self.copies.insert(key, copy.clone());
        Ok(Some(copy))
    }
}

/// Changes a list of dtypes to those of the values that are carried.
fn retyped(node: &mut NodeDef, attribute: &str, carrying: Carrying) -> Carrying {
    for (at, dtype) in list_in(node, attribute).into_iter().flat_map(|list| list.r#type.iter_mut().enumerate()) {
        *dtype = carrying.get(&at).map_or(*dtype, |it| it.dtype);
    }
    carrying
}
