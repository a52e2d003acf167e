//! Functions, and the set of them that a graph or an eager context has.

use crate::error::{Error, Result, decode, ensure, fail};
use crate::signature::Signature;
use crate::text::Text;
use itertools::Itertools;
use prost::Message;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use tfuse_format::op_signature;
use tfuse_format::proto::{FunctionDef, FunctionDefLibrary, GradientDef, NodeDef, OpDef};
use tfuse_tf::functions_named_by;

/// `TF_Function`.
#[derive(Clone)]
pub struct Function {
    pub name: Text,
    pub def: FunctionDef,
    /// All that its nodes name which may be a function.
    callees: OnceLock<BTreeSet<String>>,
}

impl Function {
    pub fn new(mut def: FunctionDef) -> Self {
        Self { name: Text::new(&def.signature.get_or_insert_default().name), def, callees: OnceLock::new() }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        decode("FunctionDef", bytes).map(Self::new)
    }

    pub fn signature(&self) -> &OpDef {
        self.def.signature.as_ref().expect("`new` gave it one")
    }

    /// A corrupt node is reported when the function is called.
    fn nodes(&self) -> impl Iterator<Item = NodeDef> {
        self.def.node_def.iter().flat_map(|encoded| NodeDef::decode(encoded.clone()))
    }

    fn callees(&self) -> &BTreeSet<String> {
        self.callees.get_or_init(|| {
            let named = |node: NodeDef| functions_named_by(&node).map(str::to_owned).collect_vec();
            self.nodes().flat_map(named).collect()
        })
    }

    /// Equal nodes can be encoded differently.
    fn is_same_as(&self, other: &Self) -> bool {
        let shell = |function: &Self| FunctionDef { node_def: Vec::new(), ..function.def.clone() };
        let by_name = |function: &Self| function.nodes().sorted_by(|a, b| a.name.cmp(&b.name));
        self.def == other.def || shell(self) == shell(other) && by_name(self).eq(by_name(other))
    }
}

#[derive(Clone, Default)]
pub struct Library {
    pub functions: BTreeMap<String, Arc<Function>>,
    /// The name of each function's gradient, which is only kept for export.
    gradients: BTreeMap<String, String>,
}

impl Library {
    pub fn signature(&self, op: &str) -> Result<Signature> {
        let function = || self.functions.get(op).cloned().map(Signature::Function);
        match op_signature(op).map(Signature::Op).or_else(function) {
            Some(signature) => Ok(signature),
            None => {
                fail!(NotFound, "'{op}' is not a function, nor one of TensorFlow's ops; custom ops are not supported")
            }
        }
    }

    pub fn function(&self, name: &str) -> Result<&Arc<Function>> {
        match self.functions.get(name) {
            Some(function) => Ok(function),
            None => fail!(NotFound, "there is no function '{name}'"),
        }
    }

    /// Adding the same function again does nothing.
    pub fn add(&mut self, function: Function) -> Result<()> {
        let name = &*function.name;
        ensure!(!name.is_empty(), "a function has no name");
        ensure!(op_signature(name).is_none(), "a function cannot be named '{name}', as an op is");
        match self.functions.get(name) {
            Some(known) if known.is_same_as(&function) => {}
            Some(_) => return Err(Error::invalid(format_args!("another function is already named '{name}'"))),
            None => _ = self.functions.insert(name.to_owned(), Arc::new(function)),
        }
        Ok(())
    }

    pub fn add_gradient(&mut self, function: &str, gradient: &str) -> Result<()> {
        let known = self.gradients.entry(function.to_owned()).or_insert_with(|| gradient.to_owned());
        ensure!(known == gradient, "function '{function}' already has the gradient '{known}'");
        Ok(())
    }

    pub fn add_all(&mut self, library: FunctionDefLibrary) -> Result<()> {
        library.function.into_iter().try_for_each(|def| self.add(Function::new(def)))?;
        library.gradient.iter().try_for_each(|it| self.add_gradient(&it.function_name, &it.gradient_func))
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        ensure!(self.functions.remove(name).is_some(), "there is no function '{name}'");
        Ok(())
    }

    pub fn to_proto(&self) -> FunctionDefLibrary {
        let gradient = |(function, gradient): (&String, &String)| GradientDef {
            function_name: function.clone(),
            gradient_func: gradient.clone(),
        };
        FunctionDefLibrary {
            function: self.functions.values().map(|function| function.def.clone()).collect(),
            gradient: self.gradients.iter().map(gradient).collect(),
            registered_gradients: Vec::new(),
        }
    }

    /// The functions that these nodes reach.
    pub fn needed_by(&self, nodes: &[NodeDef]) -> FunctionDefLibrary {
        let (mut pending, mut seen) = (nodes.iter().flat_map(functions_named_by).collect_vec(), BTreeSet::new());
        let mut needed = FunctionDefLibrary::default();
        while let Some(name) = pending.pop() {
            if let Some(function) = self.functions.get(name).filter(|_| seen.insert(name)) {
                needed.function.push(function.def.clone());
                pending.extend(function.callees().iter().map(String::as_str));
            }
        }
        needed
    }
}
