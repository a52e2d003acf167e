//! Checking that a function is well formed.

use crate::{Block, Function, Node, Op, Type, Value};
use itertools::{Itertools, izip};
use rustc_hash::FxHashSet;
use tfuse_tensor::{DType, Dim, Result, Symbol, bail, ensure};

/// Checks scopes, types and the signatures of regions, in linear time.
pub fn verify(function: &Function) -> Result<()> {
    let values = vec![State::Undefined; function.value_count()];
    let symbols = vec![(State::Undefined, false); function.symbol_count()];
    Verifier { function, values, symbols }.block(&function.body)
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undefined,
    InScope,
    /// Defined in a block that has ended.
    Closed,
}

struct Verifier<'a> {
    function: &'a Function,
    values: Vec<State>,
    /// With whether each is signed.
    symbols: Vec<(State, bool)>,
}

impl Verifier<'_> {
    fn block(&mut self, block: &Block) -> Result<()> {
        let function = self.function;
        self.require_standing_alone(&block.defines, &block.params)?;
        self.define(&block.defines, &block.params)?;
        ensure!(block.params.iter().all(|&param| function.definition(param).is_none()), "a node defines a parameter");
        for &id in &block.nodes {
            let node = &function[id];
            self.node(node).map_err(|error| error.at(format_args!("{:#} of {}", node.op, node.origin)))?;
            let owned = node.outputs.iter().all(|&output| function.definition(output) == Some(id));
            ensure!(owned, "an output of {:#} names another node as its definition", node.op);
        }
        self.use_values(&block.results).map_err(|error| error.at("a block's results"))?;

        let nodes = block.nodes.iter().map(|&id| &function[id]);
        for value in nodes.clone().flat_map(|node| &node.outputs).chain(&block.params) {
            self.values[value.index()] = State::Closed;
        }
        for symbol in nodes.flat_map(|node| &node.defines).chain(&block.defines) {
            self.symbols[symbol.index as usize].0 = State::Closed;
        }
        Ok(())
    }

    fn node(&mut self, node: &Node) -> Result<()> {
        self.use_values(&node.inputs)?;
        self.use_dims(node.op.dims())?;
        node.regions.iter().try_for_each(|region| self.block(region))?;
        if node.op != Op::Measure {
            self.require_standing_alone(&node.defines, &node.outputs)?;
        }
        self.define(&node.defines, &node.outputs)?;
        self.signature(node)
    }

    fn define(&mut self, symbols: &[Symbol], values: &[Value]) -> Result<()> {
        for symbol in symbols {
            let Some(entry) = self.symbols.get_mut(symbol.index as usize) else { bail!("{symbol} was never made") };
            ensure!(entry.0 == State::Undefined, "{symbol} is defined twice");
            *entry = (State::InScope, symbol.signed);
        }
        for &value in values {
            ensure!(self.values[value.index()] == State::Undefined, "{value:?} is defined twice");
            self.values[value.index()] = State::InScope;
            self.use_dims(self.function.ty(value).all_dims())?;
        }
        Ok(())
    }

    fn require_standing_alone(&self, symbols: &[Symbol], values: &[Value]) -> Result<()> {
        let shapes = values.iter().filter_map(|&value| self.function.ty(value).shape.as_deref());
        let alone: FxHashSet<Symbol> = shapes.flatten().filter_map(Dim::as_symbol).collect();
        match symbols.iter().find(|symbol| !alone.contains(symbol)) {
            Some(symbol) => bail!("no dimension gives {symbol} its value"),
            None => Ok(()),
        }
    }

    fn use_values(&self, values: &[Value]) -> Result<()> {
        match values.iter().find(|value| self.values.get(value.index()) != Some(&State::InScope)) {
            Some(value) => bail!("{value:?} is not in scope"),
            None => Ok(()),
        }
    }

    fn use_dims<'d>(&self, dims: impl IntoIterator<Item = &'d Dim>) -> Result<()> {
        let mut stray = None;
        let mut visit = |symbol: Symbol| {
            if self.symbols.get(symbol.index as usize) != Some(&(State::InScope, symbol.signed)) {
                stray = Some(symbol);
            }
        };
        dims.into_iter().for_each(|dim| dim.for_each_symbol(&mut visit));
        stray.map_or(Ok(()), |symbol| bail!("{symbol} is not in scope"))
    }

    fn types(&self, values: &[Value]) -> Vec<&Type> {
        values.iter().map(|&value| self.function.ty(value)).collect()
    }

    fn signature(&self, node: &Node) -> Result<()> {
        let (inputs, outputs) = (self.types(&node.inputs), self.types(&node.outputs));
        let enter = |values: &[Value], region: &Block| self.pass(values, &region.params, &region.defines);
        let leave = |values: &[Value]| self.pass(values, &node.outputs, &node.defines);
        match (&node.op, &node.regions[..]) {
            (Op::Case, regions @ [_, ..]) => {
                let selects = matches!(inputs[..], [ty] if ty.dtype == DType::Bool || ty.dtype.is_integer());
                ensure!(selects, "expected one boolean or integer selector");
                regions.iter().try_for_each(|region| enter(&[], region).and_then(|()| leave(&region.results)))?;
            }
            (Op::While, [condition, body]) => {
                let decides = matches!(self.types(&condition.results)[..], [ty] if ty.dtype == DType::Bool);
                ensure!(decides, "the condition must give one boolean");
                for variables in [&node.inputs[..], &body.results] {
                    enter(variables, condition)?;
                    enter(variables, body)?;
                    leave(variables)?;
                }
            }
            (Op::Scan(scan), [body]) => {
                let ((initial, sequences), (params, rows)) = (scan.split(&node.inputs)?, scan.split(&body.params)?);
                let ((next, new_rows), (last, stacks)) = (scan.split(&body.results)?, scan.split(&node.outputs)?);
                for variables in [initial, next] {
                    self.pass(variables, params, &body.defines)?;
                    self.pass(variables, last, &node.defines)?;
                }
                for (rows, wholes) in [(rows, sequences), (new_rows, stacks)] {
                    let stacked: Vec<_> =
                        self.types(rows).into_iter().map(|row| row.stacked(&scan.trips)).try_collect()?;
                    ensure!(stacked.iter().eq(self.types(wholes)), "rows do not stack to the types of their tensors");
                }
            }
            (Op::Cluster, [region]) => enter(&node.inputs, region).and_then(|()| leave(&region.results))?,
            (Op::Case | Op::While | Op::Scan(_) | Op::Cluster, regions) | (_, regions @ [_, ..]) => {
                bail!("the op cannot have {} regions", regions.len())
            }
            (Op::Measure, _) => {
                let measures = matches!(inputs[..], [ty] if ty.dtype.is_integer());
                ensure!(
                    measures && outputs.is_empty() && node.defines.len() == 1,
                    "expected one integer and one symbol"
                );
            }
            (Op::Check(_), _) => {
                ensure!(inputs.is_empty() && outputs.is_empty(), "a check has no inputs or outputs");
            }
            (op, _) => {
                let Some(inferred) = op.infer(&inputs)? else { return Ok(()) };
                ensure!(outputs == [&inferred], "the result is {inferred}, not {}", outputs.iter().format(", "));
            }
        }
        Ok(())
    }

    /// Checks that `sources` can become `targets`, where the symbols in `free` take any size.
    fn pass(&self, sources: &[Value], targets: &[Value], free: &[Symbol]) -> Result<()> {
        ensure!(sources.len() == targets.len(), "{} values stand for {}", sources.len(), targets.len());
        let free: FxHashSet<&Symbol> = free.iter().collect();
        let dim_fits = |own: &Dim, to: &Dim| own == to || to.as_symbol().is_some_and(|symbol| free.contains(&symbol));
        for (source, target) in izip!(self.types(sources), self.types(targets)) {
            let fits = source.dtype == target.dtype
                && axes_fit(source.shape.as_deref(), target.shape.as_deref(), dim_fits)
                && source.contents.join(&target.contents) == target.contents;
            ensure!(fits, "a value of type {source} stands for one of type {target}");
        }
        Ok(())
    }
}

/// Anything fits where the rank is not known.
fn axes_fit(own: Option<&[Dim]>, to: Option<&[Dim]>, fits: impl Fn(&Dim, &Dim) -> bool) -> bool {
    to.is_none_or(|to| own.is_some_and(|own| own.len() == to.len() && izip!(own, to).all(|(own, to)| fits(own, to))))
}

#[cfg(test)]
mod tests {
    use crate::{Function, parse, verify};

    fn assert_refused(function: &Function, expected: &str) {
        let error = verify(function).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }

    #[test]
    fn wrong_types_symbols_and_signatures_are_refused() {
        for (nodes, expected) in [
            ("%y = Unary(Exp) %x : f32[3]", "the result is f32[n0], not f32[3]"),
            (r#"%y = Iota(f32, "n1+1")"#, "n1 is not in scope"),
            (r#"%y = Iota(f32, "i0+1")"#, "i0 is not in scope"),
            (r#"Case %i fn() { Measure %i defines n1 return } %y = Iota(f32, "n1")"#, "n1 is not in scope"),
            ("Measure %i defines n0", "n0 is defined twice"),
            ("Measure %i", "one integer and one symbol"),
            ("%y = Unary(Exp) %x defines n1", "no dimension gives n1 its value"),
            ("%y = Case %i fn() { return %x } : f32[3]", "f32[n0] stands for one of type f32[3]"),
            ("Case %x fn() { return }", "selector"),
            ("Case %i", "cannot have 0 regions"),
            ("While fn() { return %i } fn() { return }", "one boolean"),
            ("%y = While %i fn(%a: i32[]) { return %b } fn(%a: i32[]) { return %x } : i32[]", "stands for"),
            ("Cluster %x fn() { return }", "1 values stand for 0"),
        ] {
            let text = format!("fn(%x: f32[n0], %i: i32[], %b: bool[]) {{ {nodes} return }}");
            assert_refused(&parse(&text).unwrap(), expected);
        }
    }

    #[test]
    fn values_are_defined_once_and_used_in_scope() {
        let text = "fn(%i: i32[]) { %a = Unary(Neg) %i Case %a fn() { %b = Unary(Neg) %a return } return }";
        let function = parse(text).unwrap();
        verify(&function).unwrap();
        let [negation, case] = function.body.nodes[..] else { panic!("there are two nodes") };

        let mut changed = function.clone();
        changed.body.nodes = vec![case, negation];
        assert_refused(&changed, "not in scope");
        changed.body.nodes = vec![negation, negation];
        assert_refused(&changed, "defined twice");
        changed.body.nodes = vec![negation, case];
        changed.body.results = function[function[case].regions[0].nodes[0]].outputs.to_vec();
        assert_refused(&changed, "not in scope");
    }
}
