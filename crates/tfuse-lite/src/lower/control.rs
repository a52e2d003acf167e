//! Branches and loops.

use super::Lowering;
use crate::emit::known_sizes;
use crate::graph::{self, Builtin, Code, Id, Slot};
use itertools::{Itertools, chain, izip};
use tfuse_ir::{Block, Node, Op, Scan, Value};
use tfuse_tensor::{DType, Dim, Result, bail, unsupported};

/// Each further branch lies inside the one before, and LiteRT calls them on its stack.
const MAX_BRANCHES: usize = 128;

impl<'a> Lowering<'a> {
    pub(super) fn region(&self, inputs: &[Slot], build: impl FnOnce(&[Id]) -> Result<Vec<Id>>) -> Result<graph::Block> {
        let (sizes, first_local) = (self.sizes.borrow().clone(), self.first_local.replace(self.next_id()));
        let block = self.block(inputs.iter().map(|slot| self.tensor(slot.clone())).collect(), build);
        self.sizes.replace(sizes);
        self.first_local.set(first_local);
        block
    }

    /// Lowers a block whose results become the given values.
    fn handing_on(&self, block: &'a Block, inputs: &[Id], targets: &[Value]) -> Result<Vec<Id>> {
        self.body(block, inputs);
        self.handed(&block.results, targets)
    }

    fn handed(&self, values: &[Value], targets: &[Value]) -> Result<Vec<Id>> {
        izip!(values, targets).map(|(&value, &target)| self.as_type_of(value, target)).collect()
    }

    /// The types of values that come out of a region, given tensors that take their place on some path.
    fn passed(&self, values: &[Value], examples: &[Id]) -> Result<Vec<Slot>> {
        let slot = |(&value, &example): (&Value, &Id)| match self.function.ty(value).dtype {
            DType::Variant => Ok(self.list_slot(value, example)),
            DType::Resource => unsupported!("a loop or a branch chooses among variables or tables"),
            _ => Ok(self.slot(value)),
        };
        izip!(values, examples).map(slot).collect()
    }

    pub(super) fn case(&self, node: &'a Node) -> Result<Vec<Id>> {
        if node.regions.len() > MAX_BRANCHES {
            unsupported!("it has over {MAX_BRANCHES} branches");
        }
        self.branches_from(node, 0)
    }

    fn branches_from(&self, node: &'a Node, first: usize) -> Result<Vec<Id>> {
        let branch = || self.handing_on(&node.regions[first], &self.ids(&node.inputs[1..]), &node.outputs);
        if first + 1 == node.regions.len() {
            return branch();
        }
        let selector = self.id(node.inputs[0]);
        let is_taken = if self.dtype(selector) == DType::Bool { selector } else { self.equal(selector, first as f64) };
        let regions = vec![self.region(&[], |_| branch())?, self.region(&[], |_| self.branches_from(node, first + 1))?];
        let outputs = self.passed(&node.outputs, &regions[0].outputs)?;
        Ok(self.push(Code::Builtin(Builtin::If), &[is_taken], Vec::new(), regions, outputs))
    }

    pub(super) fn while_loop(&self, node: &'a Node) -> Result<Vec<Id>> {
        let [condition, body] = &node.regions[..] else { bail!("a loop has a condition and a body") };
        let initial = self.handed(&node.inputs, &body.params)?;
        let variables = self.passed(&body.params, &initial)?;
        let regions = vec![
            self.region(&variables, |inputs| Ok(self.body(condition, inputs)))?,
            self.region(&variables, |inputs| self.handing_on(body, inputs, &body.params))?,
        ];
        Ok(self.push(Code::Builtin(Builtin::While), &initial, Vec::new(), regions, variables))
    }

    /// A loop whose variables are the scan's own, then the stacks of its results, and last a counter.
    pub(super) fn scan(&self, node: &'a Node, scan: &Scan) -> Result<Vec<Id>> {
        let [body] = &node.regions[..] else { bail!("a scan has one region") };
        let ((carried, sequences), stacks) = (scan.split(&node.inputs)?, scan.split(&node.outputs)?.1);
        let mut initial = self.handed(carried, &body.params)?;
        let mut variables = self.passed(&body.params, &initial)?;
        for &stack in stacks {
            let mut dims = self.dims(stack)?.to_vec();
            if self.is_only_last_row_read(stack, &scan.trips) {
                self.last_rows.borrow_mut().insert(stack);
                dims[0] = Dim::ONE;
            }
            let dtype = self.function.ty(stack).dtype;
            initial.push(self.broadcast(self.zero(dtype), self.size_vector(&dims)));
            variables.push(Slot::new(dtype, Some(known_sizes(&dims))));
        }
        let (counter, trips) = (initial.len(), self.reshape(self.size(&scan.trips), &[]));
        initial.push(self.zero(DType::I32));
        variables.push(self.like(initial[counter]));

        let trip = |inputs: &[Id]| {
            let rows = sequences.iter().map(|&sequence| self.gather(self.id(sequence), inputs[counter], 0));
            let results = self.body(body, &chain(inputs[..scan.carried].iter().copied(), rows).collect_vec());
            let mut outputs = self.handed(&body.results[..scan.carried], &body.params)?;
            for (stack, &before, &item) in izip!(stacks, &inputs[scan.carried..], &results[scan.carried..]) {
                let (row, is_last) = (self.with_leading_axis(item), self.last_rows.borrow().contains(stack));
                outputs.push(if is_last { row } else { self.with_rows(before, self.as_size(inputs[counter]), row) });
            }
            outputs.push(self.add(inputs[counter], 1.0));
            Ok(outputs)
        };
        let condition = self.region(&variables, |inputs| Ok(vec![self.less(inputs[counter], trips)]))?;
        let regions = vec![condition, self.region(&variables, trip)?];
        Ok(self.push(Code::Builtin(Builtin::While), &initial, Vec::new(), regions, variables))
    }

    fn is_only_last_row_read(&self, stack: Value, trips: &Dim) -> bool {
        let mut holds = !self.function.body.results.contains(&stack);
        self.function.walk(&self.function.body, &mut |user| {
            let takes_last = matches!(&user.op, Op::Slice(ranges) if ranges.first().is_some_and(|rows| {
                rows.step == 1 && Dim::ONE.is_at_least(&rows.size) && &rows.start + &rows.size == *trips
            }));
            holds &= takes_last || !user.used_values().contains(&stack);
        });
        holds
    }
}
