//! Running whole functions.

use crate::lifetimes::{Releases, locals, releases};
use crate::run_node;
use itertools::izip;
use tfuse_ir::{Block, Function, Node, Op, Scan, Type, Value};
use tfuse_tensor::{Budget, Dim, Error, Result, Symbol, Tensor, bail, ensure};

/// Runs a function, and holds each value to its type. An error names the innermost node at fault.
pub fn run_function(function: &Function, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
    let mut interpreter = Interpreter {
        function,
        budget,
        releases: &releases(function),
        values: vec![None; function.value_count()],
        symbols: vec![0; function.symbol_count()],
        blamed: false,
    };
    interpreter.block(&function.body, inputs)
}

/// Sets the symbols in `defines` from the tensors' shapes, and then checks the tensors against the values' types.
pub fn bind(
    function: &Function,
    values: &[Value],
    defines: &[Symbol],
    tensors: &[Tensor],
    symbols: &mut [i64],
) -> Result<()> {
    ensure!(values.len() == tensors.len(), "expected {} tensors, not {}", values.len(), tensors.len());
    // Backwards, so that the first place where a symbol stands has the last word.
    for (&value, tensor) in values.iter().zip(tensors).rev().filter(|_| !defines.is_empty()) {
        let dims = function.ty(value).shape.as_deref().unwrap_or_default();
        for (dim, &size) in dims.iter().zip(tensor.shape()).rev() {
            if let Some(symbol) = dim.as_symbol().filter(|symbol| defines.contains(symbol)) {
                symbols[symbol.index as usize] = size as i64;
            }
        }
    }
    izip!(values, tensors).try_for_each(|(&value, tensor)| check_type(function.ty(value), tensor, symbols))
}

fn check_type(ty: &Type, tensor: &Tensor, symbols: &[i64]) -> Result<()> {
    ensure!(ty.dtype == tensor.dtype(), "expected a {} tensor, not {}", ty.dtype, tensor.dtype());
    let Some(dims) = &ty.shape else { return Ok(()) };
    ensure!(
        dims.len() == tensor.rank(),
        "expected a tensor of rank {}, not the shape {:?}",
        dims.len(),
        tensor.shape()
    );
    let is_size = |(dim, &size): (&Dim, &usize)| dim.evaluate(symbols) == Ok(size as i64);
    if !dims.iter().zip(tensor.shape()).all(is_size) {
        let expected = dims.iter().map(|dim| dim.evaluate(symbols)).collect::<Result<Vec<_>>>()?;
        bail!("expected the shape {expected:?}, not {:?}", tensor.shape());
    }
    Ok(())
}

struct Interpreter<'a> {
    function: &'a Function,
    budget: &'a Budget<'a>,
    releases: &'a [Releases],
    values: Vec<Option<Tensor>>,
    symbols: Vec<i64>,
    /// Whether the error on its way out already names a node.
    blamed: bool,
}

impl Interpreter<'_> {
    fn block(&mut self, block: &Block, arguments: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let (function, releases) = (self.function, self.releases);
        self.define(&block.params, &block.defines, arguments)?;
        for &id in &block.nodes {
            self.node(&function[id], &releases[id.index()]).map_err(|error| self.blame(&function[id], error))?;
        }
        let results = self.read(&block.results)?;
        self.release(locals(function, block));
        Ok(results)
    }

    fn blame(&mut self, node: &Node, error: Error) -> Error {
        if std::mem::replace(&mut self.blamed, true) { error } else { error.at(&node.origin) }
    }

    fn node(&mut self, node: &Node, releases: &Releases) -> Result<()> {
        self.budget.check_time()?;
        let mut inputs = self.read(&node.inputs)?;
        self.release(&releases.before);
        let outputs = match (&node.op, &node.regions[..]) {
            (Op::Case, branches @ [_, ..]) if !inputs.is_empty() => {
                let selected = Op::selected_branch(&inputs.remove(0), branches.len())?;
                self.block(&branches[selected], inputs)?
            }
            (Op::While, [condition, body]) => self.repeat(condition, body, inputs)?,
            (Op::Scan(scan), [body]) => self.scan(scan, body, &node.outputs, inputs)?,
            (Op::Cluster, [region]) => self.block(region, inputs)?,
            _ => run_node(node, inputs, &mut self.symbols, self.budget)?,
        };
        self.define(&node.outputs, &node.defines, outputs)?;
        self.release(&releases.after);
        Ok(())
    }

    fn repeat(&mut self, condition: &Block, body: &Block, mut variables: Vec<Tensor>) -> Result<Vec<Tensor>> {
        loop {
            self.budget.check_time()?;
            let verdict = self.block(condition, variables.clone())?;
            ensure!(verdict.len() == 1, "a loop's condition has one result, not {}", verdict.len());
            if !*verdict[0].item::<bool>()? {
                return Ok(variables);
            }
            variables = self.block(body, variables)?;
        }
    }

    fn scan(&mut self, scan: &Scan, body: &Block, outputs: &[Value], inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let (initial, sequences) = scan.split(&inputs)?;
        let stack = |&output: &Value| {
            let ty = self.function.ty(output);
            let shape = ty.dims()?.iter().map(|dim| dim.evaluate_size(&self.symbols)).collect::<Result<Vec<_>>>()?;
            self.budget.admit_tensor(ty.dtype, &shape)?;
            Tensor::zeros(ty.dtype, &shape)
        };
        let mut stacks = scan.split(outputs)?.1.iter().map(stack).collect::<Result<Vec<_>>>()?;
        let mut variables = initial.to_vec();
        for trip in 0..scan.trips.evaluate_size(&self.symbols)? {
            self.budget.check_time()?;
            sequences.iter().try_for_each(|sequence| sequence.row(trip).map(|row| variables.push(row)))?;
            variables = self.block(body, variables)?;
            izip!(&mut stacks, scan.split(&variables)?.1).try_for_each(|(stack, row)| stack.set_row(trip, row))?;
            variables.truncate(scan.carried);
        }
        Ok([variables, stacks].concat())
    }

    fn define(&mut self, values: &[Value], defines: &[Symbol], tensors: Vec<Tensor>) -> Result<()> {
        bind(self.function, values, defines, &tensors, &mut self.symbols)?;
        izip!(values, tensors).for_each(|(value, tensor)| self.values[value.index()] = Some(tensor));
        Ok(())
    }

    fn read(&self, values: &[Value]) -> Result<Vec<Tensor>> {
        let read = |value: &Value| match &self.values[value.index()] {
            Some(tensor) => Ok(tensor.clone()),
            None => bail!("{value:?} is used where it is not defined"),
        };
        values.iter().map(read).collect()
    }

    fn release<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) {
        values.into_iter().for_each(|value| self.values[value.index()] = None);
    }
}
