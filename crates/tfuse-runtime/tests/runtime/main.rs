//! Small plans, made by hand.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod segments;
mod steps;

use tfuse_runtime::{Action, Block, Definition, Executable, Extent, Host, Operand, Plan, Slot, Source, Step};
use tfuse_tensor::{Budget, DType, Dim, Result, Symbol, Tensor, TensorView};

struct Ops<F>(F);

impl<F: Fn(usize, Vec<Tensor>, &mut [i64]) -> Result<Vec<Tensor>>> Host for Ops<F> {
    fn call(&self, op: usize, inputs: Vec<Tensor>, symbols: &mut [i64], _: &Budget) -> Result<Vec<Tensor>> {
        self.0(op, inputs, symbols)
    }
}

fn ops(call: impl Fn(usize, Vec<Tensor>, &mut [i64]) -> Result<Vec<Tensor>>) -> impl Host {
    Ops(call)
}

fn symbol(index: u32) -> Dim {
    Symbol { index, signed: true }.into()
}

fn reads(slots: &[usize]) -> Vec<Operand> {
    slots.iter().map(|&slot| Operand::new(Source::Slot(Slot(slot)), None)).collect()
}

/// Integer tensors of any shape.
fn integers(slots: &[usize]) -> Vec<Definition> {
    slots.iter().map(|&slot| Definition::new(Slot(slot), DType::I64, None)).collect()
}

fn vector(slot: usize, length: Extent) -> Definition {
    Definition::new(Slot(slot), DType::I64, Some(vec![length]))
}

fn host(op: usize, inputs: &[usize], outputs: Vec<Definition>) -> Step {
    Step::new(Action::Host(op), reads(inputs), outputs, format!("op {op}"))
}

fn plan(body: Block) -> Plan {
    Plan { slot_count: 1000, symbol_count: 4, body, ..Plan::default() }
}

fn unlimited() -> Budget<'static> {
    Budget::with_memory(usize::MAX)
}

/// Runs on borrowed vectors, and gives each result's elements or the error's text.
fn run(executable: &Executable, inputs: &[&[i64]], host: &dyn Host, budget: &Budget) -> Result<Vec<Vec<i64>>, String> {
    let inputs: Vec<_> = inputs.iter().map(|input| TensorView::borrowed(&[input.len()], input).unwrap()).collect();
    let results = executable.run(&inputs, host, 2, budget).map_err(|error| error.to_string())?;
    Ok(results.into_iter().map(|result| result.into_vec().unwrap()).collect())
}
