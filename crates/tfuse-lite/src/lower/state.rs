//! Variables that calls write, and tables. One subgraph fills them all before the first call.

use super::Lowering;
use crate::emit::Emitter;
use crate::graph::{Builtin, Field, Id, Program, Slot, type_code};
use std::cell::RefCell;
use tfuse_host::scatter::Combine;
use tfuse_host::tables::FindInTable;
use tfuse_host::variables::{AssignVariable, Change, ChangeVariable, ReadVariable, Variable};
use tfuse_ir::{HostOp, Node, Shared, Value};
use tfuse_tensor::{DType, Object, Result, Tensor, unsupported};

/// The variables and tables that a model's signatures share. Their positions are their names.
#[derive(Default)]
pub struct State(RefCell<Vec<Resource>>);

struct Resource {
    address: usize,
    /// A variable's value, or a table's keys and values.
    contents: Vec<Tensor>,
}

impl State {
    pub(super) fn handle(
        &self,
        emitter: &Emitter,
        address: usize,
        contents: impl FnOnce() -> Result<Vec<Tensor>>,
    ) -> Result<Id> {
        let mut resources = self.0.borrow_mut();
        let known = resources.iter().position(|resource| resource.address == address);
        let number = known.unwrap_or(resources.len());
        if known.is_none() {
            resources.push(Resource { address, contents: contents()? });
        }
        Ok(resources[number].handle(emitter, number))
    }

    /// The program that gives each resource its first contents, if there are any.
    pub fn initialiser(&self) -> Option<Program> {
        let (emitter, resources) = (Emitter::default(), self.0.borrow());
        for (number, resource) in resources.iter().enumerate() {
            let mut inputs = vec![resource.handle(&emitter, number)];
            inputs.extend(resource.contents.iter().map(|tensor| emitter.constant(tensor.clone())));
            let builtin = if inputs.len() == 2 { Builtin::AssignVariable } else { Builtin::TableImport };
            emitter.op_multi(builtin, &inputs, Vec::new(), Vec::new());
        }
        (!resources.is_empty()).then(|| emitter.finish(Vec::new(), Vec::new()))
    }
}

impl Resource {
    fn handle(&self, emitter: &Emitter, number: usize) -> Id {
        let (builtin, fields, shape) = match &self.contents[..] {
            [keys, values] => {
                let [keys, values] = [keys, values].map(|tensor| Field::Byte(type_code(tensor.dtype())));
                (Builtin::Table, vec![(0, Field::size(number)), (1, keys), (2, values)], vec![Some(1)])
            }
            _ => {
                let names = vec![(0, Field::Text(String::new())), (1, Field::Text(format!("variable_{number}")))];
                (Builtin::Variable, names, Vec::new())
            }
        };
        emitter.op(builtin, &[], fields, Slot::new(DType::Resource, Some(shape)))
    }
}

impl Lowering<'_> {
    /// Handles and lists have no place in a file. Ops on state look for the constant itself.
    pub(super) fn literal(&self, tensor: &Tensor) -> Id {
        match tensor.dtype() {
            dtype @ (DType::Resource | DType::Variant) => {
                self.fault(format!("a file cannot hold a {dtype} for this op"), &[], Slot::new(dtype, Some(Vec::new())))
            }
            _ => self.constant(tensor.clone()),
        }
    }

    pub(super) fn resource<T: Send + Sync + 'static>(&self, handle: Value) -> Result<(&Tensor, &T, usize)> {
        let found = self.function.constant(handle).and_then(|it| Some((it, it.item::<Object>().ok()?.get::<T>()?)));
        let Some((tensor, resource)) = found else { unsupported!("its variable or table is not known before the run") };
        Ok((tensor, resource, std::ptr::from_ref(resource).addr()))
    }

    fn variable(&self, handle: Value) -> Result<Id> {
        let (_, variable, address) = self.resource::<Variable>(handle)?;
        self.state.handle(self, address, || match variable.value()? {
            value if value.dtype().is_plain() => Ok(vec![value]),
            value => unsupported!("LiteRT's variables cannot hold a {}", value.dtype()),
        })
    }

    pub(super) fn state_op(&self, node: &Node, host: &Shared<dyn HostOp>) -> Result<Option<Vec<Id>>> {
        let inputs = self.ids(&node.inputs);
        let read = |slot| Ok(self.op(Builtin::ReadVariable, &[self.variable(node.inputs[0])?], Vec::new(), slot));
        let assign = |value| {
            Ok(self.op_multi(Builtin::AssignVariable, &[self.variable(node.inputs[0])?, value], Vec::new(), Vec::new()))
        };
        Ok(Some(if let Some(ReadVariable) = host.downcast() {
            vec![read(self.slot(node.outputs[0]))?]
        } else if let Some(AssignVariable { .. }) = host.downcast() {
            assign(inputs[1])?
        } else if let Some(ChangeVariable(change)) = host.downcast() {
            let (_, variable, _) = self.resource::<Variable>(node.inputs[0])?;
            let before = read(Slot::new(variable.value()?.dtype(), variable.shape()))?;
            assign(match change {
                Change::All(Combine::Add) => self.add(before, inputs[1]),
                Change::All(Combine::Sub) => self.sub(before, inputs[1]),
                _ => unsupported!("no builtin op changes a part of a variable"),
            })?
        } else if let Some(FindInTable { is_fixed: true }) = host.downcast() {
            vec![self.find_in_table(node)?]
        } else {
            return Ok(None);
        }))
    }
}
