//! The rewrite engine. A round rebuilds the function, which folds and shares its nodes, and tries the rules on each.

mod context;
mod loops;

pub use context::{Context, Head, Matched};

use crate::cluster::Policy;
use crate::{Remark, RemarkKind};
use rustc_hash::FxHashMap;
use tfuse_ir::{Block, Builder, Function, Node, Op, Value, Values};
use tfuse_tensor::{Result, Symbol, ensure};

/// A round rewrites whole chains, so later ones only catch what changed use counts allow.
const MAX_ROUNDS: usize = 8;
/// Bounds the work, and the stack, for one node in one round.
const MAX_FIRINGS_PER_NODE: usize = 64;

/// Made by [`tfuse_macros::rules`].
pub struct Rule {
    pub name: &'static str,
    /// Whether rounding stays the same.
    pub exact: bool,
    /// Builds a replacement for a value, if the rule matches it.
    pub apply: fn(&Context, Value) -> Result<Option<Value>>,
}

/// Of the rules that match, the first fires.
pub type RuleSets = &'static [&'static [Rule]];

/// Applies rules until none fires, and notes each firing.
pub fn rewrite(
    mut function: Function,
    rules: RuleSets,
    policy: Option<&dyn Policy>,
    fired: &mut Vec<Remark>,
) -> Result<Function> {
    for _ in 0..MAX_ROUNDS {
        let before = fired.len();
        function = rebuild(&function, rules, policy, false, fired)?;
        if fired.len() == before {
            break;
        }
    }
    // The tables still hold what the last round replaced, and that may be weights.
    let mut live_nodes = 0;
    function.walk(&function.body, &mut |_| live_nodes += 1);
    if live_nodes < function.node_count() { rebuild(&function, &[], None, false, fired) } else { Ok(function) }
}

/// Turns counted loops into scans.
pub fn scan_loops(function: Function) -> Result<Function> {
    let mut has_loops = false;
    function.walk(&function.body, &mut |node| has_loops |= node.op == Op::While);
    if has_loops { rebuild(&function, &[], None, true, &mut Vec::new()) } else { Ok(function) }
}

fn rebuild(
    old: &Function,
    rules: RuleSets,
    policy: Option<&dyn Policy>,
    scans_loops: bool,
    fired: &mut Vec<Remark>,
) -> Result<Function> {
    let builder = Builder::continuing(Function::with_symbols_of(old), tfuse_eval::fold);
    let mut round = Round {
        old,
        old_uses: old.use_counts(),
        cx: Context::new(&builder, policy),
        rules,
        fired,
        renamed: vec![None; old.value_count()],
        settled: Vec::new(),
        firings_left: 0,
        scans_loops,
        filled: FxHashMap::default(),
    };
    let results = round.block(&old.body)?;
    Ok(builder.finish(results))
}

struct Round<'a> {
    old: &'a Function,
    old_uses: Vec<u32>,
    cx: Context<'a>,
    rules: RuleSets,
    fired: &'a mut Vec<Remark>,
    /// The new value for each old one.
    renamed: Vec<Option<Value>>,
    /// For each open block, what the rules made of the new values that they have seen.
    settled: Vec<FxHashMap<Value, Value>>,
    firings_left: usize,
    scans_loops: bool,
    /// What each old list that a scan filled holds.
    filled: FxHashMap<Value, loops::Filled>,
}

impl Round<'_> {
    fn block(&mut self, block: &Block) -> Result<Vec<Value>> {
        let old = self.old;
        self.nodes(&block.params, &block.defines, block.nodes.iter().map(|&id| &old[id]), &block.results)
    }

    /// Fills the innermost open block.
    fn nodes<'n>(
        &mut self,
        params: &[Value],
        mut defines: &[Symbol],
        mut nodes: impl Iterator<Item = &'n Node>,
        results: &[Value],
    ) -> Result<Vec<Value>> {
        self.settled.push(FxHashMap::default());
        for &param in params {
            let new = self.cx.param_defining(self.old.ty(param).clone(), std::mem::take(&mut defines));
            self.rename(param, new);
        }
        nodes.try_for_each(|node| self.node(node))?;
        self.settled.pop();
        Ok(self.renamed(results))
    }

    fn rename(&mut self, old: Value, new: Value) {
        self.renamed[old.index()] = Some(new);
        self.cx.add_uses(new, self.old_uses[old.index()]);
        self.record(new, new);
    }

    fn new_value(&self, old: Value) -> Value {
        self.renamed[old.index()].expect("values are defined before use")
    }

    fn renamed<T: FromIterator<Value>>(&self, values: &[Value]) -> T {
        values.iter().map(|&value| self.new_value(value)).collect()
    }

    fn record(&mut self, value: Value, outcome: Value) {
        self.settled.last_mut().expect("a block is open").insert(value, outcome);
    }

    fn node(&mut self, node: &Node) -> Result<()> {
        let (old, builder) = (self.old, self.cx.builder);
        let inputs: Values = self.renamed(&node.inputs);
        builder.set_origin(node.origin.clone());
        if self.scans_loops && (node.op == Op::While && self.scan(node)? || self.read_filled(node)?) {
            return Ok(());
        }
        match &node.op {
            Op::Check(check) => builder.check(check.clone()).map_err(|error| error.at(&node.origin))?,
            op if op.is_declared() => {
                let regions = node.regions.iter().map(|region| builder.region(|| self.block(region)));
                let copy = Node {
                    regions: regions.collect::<Result<_>>()?,
                    defines: node.defines.clone(),
                    ..Node::new(node.op.clone(), &inputs, node.origin.clone())
                };
                let outputs = builder.append(copy, node.outputs.iter().map(|&output| old.ty(output).clone()));
                node.outputs.iter().zip(outputs).for_each(|(&old, new)| self.rename(old, new));
            }
            op => {
                self.firings_left = MAX_FIRINGS_PER_NODE;
                let new = builder.op(op.clone(), &inputs).and_then(|value| self.settle(value));
                self.rename(node.outputs[0], new.map_err(|error| error.at(&node.origin))?);
            }
        }
        Ok(())
    }

    /// What the rules make of a new value. Only the nodes built for the present old node are not settled yet.
    fn settle(&mut self, value: Value) -> Result<Value> {
        if let Some(&outcome) = self.settled.iter().rev().find_map(|settled| settled.get(&value)) {
            return Ok(outcome);
        }
        let Some(node) = self.cx.producer_if(value, |_| true) else { return Ok(value) };
        self.record(value, value);
        let inputs: Values = node.inputs.iter().map(|&input| self.settle(input)).collect::<Result<_>>()?;
        let next = if inputs == node.inputs { self.fire(value)? } else { self.cx.op(node.op, &inputs)? };
        let outcome = self.settle(next)?;
        self.record(value, outcome);
        Ok(outcome)
    }

    /// The result of the first rule that matches, or else the value itself.
    fn fire(&mut self, value: Value) -> Result<Value> {
        if self.firings_left == 0 {
            return Ok(value);
        }
        for rule in self.rules.iter().copied().flatten() {
            // A rewrite may show that a check can never hold. That is for a run to report, if it gets there.
            let Ok(Some(result)) = (rule.apply)(&self.cx, value) else { continue };
            let (before, after) = (self.cx.ty(value), self.cx.ty(result));
            let keeps_type = before.dtype == after.dtype && before.shape == after.shape;
            ensure!(keeps_type, "the rule {} turned {before} into {after}", rule.name);
            self.fired.push(Remark { kind: RemarkKind::Fired, text: rule.name, origin: self.cx.origin() });
            self.firings_left -= 1;
            return Ok(result);
        }
        Ok(value)
    }
}
