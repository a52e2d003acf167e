//! Lowering a schedule's steps: nodes one by one, and branches and loops as regions.

use super::control::{Case, Log, Loop, Part, Schedule, Selector, Step};
use super::tasks::{Action, TaskId, Tasks, Wire};
use super::{Edge, Importer, Lowered};
use itertools::{Itertools, izip};
use std::cell::Cell;
use tfuse_host::control::{Filler, Forget};
use tfuse_ir::{Block, Builder, Contents, Effect, Failure, Node, Op, Origin, Type, Value};
use tfuse_tensor::{DType, Dim, Error, Result, Tensor, bail};

const DEAD: &str = "its output is needed, but lies in a branch that was not taken";

struct Lowering<'a> {
    importer: &'a Importer<'a>,
    builder: &'a Builder,
    tasks: &'a Tasks<'a>,
    log: &'a Log,
    /// A wire is empty where no live task has written it.
    wires: Vec<Cell<Option<Edge>>>,
}

/// Returns the fetched tensors, which have the given dtypes.
pub fn lower(tasks: &Tasks, schedule: &Schedule, dtypes: &[DType]) -> Result<Vec<Value>> {
    let importer = tasks.walk.importer;
    let wires = vec![Cell::new(None); tasks.producers.len()];
    tasks.fed.iter().for_each(|&(wire, value)| wires[wire].set(Some(value.into())));
    let lowering = Lowering { importer, builder: &importer.builder, tasks, log: &schedule.log, wires };
    lowering.steps(&schedule.steps)?;
    izip!(&tasks.fetched, dtypes).map(|(&wire, &dtype)| lowering.read(wire, dtype)).collect()
}

impl Lowering<'_> {
    fn steps(&self, steps: &[Step]) -> Result<()> {
        steps.iter().try_for_each(|step| match step {
            Step::Task(task) => self.task(*task),
            Step::Case(case) => self.case(case),
            Step::Loop(repeated) => self.repeat(repeated),
        })
    }

    fn edge(&self, wire: Wire) -> Edge {
        self.wires[wire].get().unwrap_or_else(|| {
            let dead = || self.builder.declared(dead(), &[], vec![Type::unranked(DType::Variant)])[0];
            self.tasks.producers[wire].map_or_else(dead, |producer| self.at(producer, dead)).into()
        })
    }

    fn read(&self, wire: Wire, dtype: DType) -> Result<Value> {
        Ok(self.retyped(self.importer.read(self.edge(wire), dtype)?, dtype))
    }

    fn has_failed(&self, value: Value) -> bool {
        self.builder.function().producer(value).is_some_and(|node| matches!(node.op, Op::Fail(_)))
    }

    /// A node that failed may not have known its outputs' dtypes, and a region's results must agree in theirs.
    fn retyped(&self, value: Value, dtype: DType) -> Value {
        if self.builder.dtype(value) == dtype || !self.has_failed(value) {
            return value;
        }
        let failure = self.builder.function().producer(value).cloned().expect("a failure has a node");
        self.builder.append(Node::new(failure.op, &[value], failure.origin), [Type::unranked(dtype)])[0]
    }

    /// Builds on behalf of a task's node.
    fn at<T>(&self, task: TaskId, build: impl FnOnce() -> T) -> T {
        let node = self.tasks.all[task].node;
        let caller = self.builder.set_origin(Origin::new(&node.name, &node.op, &self.builder.origin()));
        let result = build();
        self.builder.set_origin(caller);
        result
    }

    /// Builds as the caller of the body, from within [`Self::at`].
    fn as_caller<T>(&self, caller: &Origin, build: impl FnOnce() -> T) -> T {
        let inner = self.builder.set_origin(caller.clone());
        let result = build();
        self.builder.set_origin(inner);
        result
    }

    fn task(&self, id: TaskId) -> Result<()> {
        let task = &self.tasks.all[id];
        let lowered = match task.action {
            Action::Lower => {
                let inputs = task.inputs.iter().map(|&wire| self.edge(wire)).collect_vec();
                self.importer.node(&task.marked_node(), self.tasks.walk.bindings, &inputs)?
            }
            Action::Arrive(input) => self.at(id, || self.arrive(id, input)).map_err(|error| task.blame(error))?,
            Action::Flag(is_live) => Lowered::Outputs(vec![self.builder.literal(Tensor::scalar(is_live))?.into()]),
            Action::Mourn => {
                self.at(id, || self.builder.declared(dead(), &[], Vec::new()));
                return Ok(());
            }
            Action::Wait | Action::Frame(_) => return Ok(()),
        };
        for &(output, wire) in &task.outputs {
            self.wires[wire].set(Some(match &lowered {
                Lowered::Unknown(value) => (*value).into(),
                Lowered::Outputs(edges) if output < edges.len() => edges[output],
                Lowered::Outputs(edges) => {
                    bail!("node '{}' has {} outputs, so none numbered {output}", task.node.name, edges.len())
                }
            }));
        }
        Ok(())
    }

    fn arrive(&self, id: TaskId, input: usize) -> Result<Lowered> {
        let (task, node) = (&self.tasks.all[id], self.tasks.typed(id)?);
        let wire = task.inputs[0];
        let edge = if node.def.op == "RefMerge" { self.edge(wire) } else { self.read(wire, node.attr("T")?)?.into() };
        Ok(Lowered::Outputs(vec![edge, self.builder.literal(Tensor::scalar(input as i32))?.into()]))
    }

    fn select(&self, selector: &Selector) -> Result<Value> {
        let value = self.at(selector.task, || self.read(selector.wire, selector.dtype))?;
        match self.builder.dtype(value) {
            dtype if dtype == selector.dtype => Ok(value),
            dtype => Err(self.blame(selector, Error::invalid(format_args!("it chooses by a tensor of {dtype}")))),
        }
    }

    fn blame(&self, selector: &Selector, error: Error) -> Error {
        self.tasks.all[selector.task].blame(error)
    }

    /// Adds the nodes of a block that was built aside.
    fn adopt(&self, block: &Block) {
        for &id in &block.nodes {
            let node = self.builder.function()[id].clone();
            self.builder.append(node, []);
        }
    }

    /// The branches are built aside first, since one that leaves a wire empty must fill it with the others' type.
    fn case(&self, Case { selector, branches, span }: &Case) -> Result<()> {
        let choice = self.select(selector)?;
        if let Some(constant) = self.builder.as_constant(choice) {
            let taken = Op::selected_branch(&constant, branches.len()).map_err(|error| self.blame(selector, error))?;
            return self.steps(&branches[taken]);
        }
        let wires = self.log.outliving(self.log.written(span), span);
        let before = wires.iter().map(|&wire| self.wires[wire].get()).collect_vec();
        let outer_values = self.builder.function().value_count();
        let outer_symbols = self.builder.function().symbol_count();
        let (mut blocks, mut outcomes) = (Vec::new(), vec![Vec::new(); wires.len()]);
        for branch in branches {
            blocks.push(self.builder.region(|| self.steps(branch).map(|()| Vec::new()))?);
            for (&wire, &before, outcomes) in izip!(&wires, &before, &mut outcomes) {
                outcomes.push(self.wires[wire].replace(before));
            }
        }

        let mut results = Vec::new();
        for (wire, outcomes) in izip!(wires, outcomes) {
            let edges = outcomes.iter().flatten();
            let Some(&sample) = edges.clone().min_by_key(|edge| self.has_failed(edge.value)) else { continue };
            let constant = edges.clone().map(|edge| self.builder.as_constant(edge.value)).all_equal_value();
            if sample.value.index() < outer_values && edges.map(|edge| edge.value).all_equal() {
                self.wires[wire].set(Some(sample));
            } else if let Ok(Some(constant)) = constant {
                self.wires[wire].set(Some(Edge { value: self.builder.literal(constant)?, ..sample }));
            } else {
                results.push((wire, sample, outcomes));
            }
        }
        let branch = |index: usize| {
            self.adopt(&blocks[index]);
            let result = |(_, sample, outcomes): &(Wire, Edge, Vec<Option<Edge>>)| match outcomes[index] {
                Some(edge) => self.leaving(self.retyped(edge.value, self.builder.dtype(sample.value)), outer_symbols),
                None => self.filler(&self.builder.ty(sample.value)),
            };
            results.iter().map(result).collect()
        };
        let values = self.at(selector.task, || self.builder.case(choice, blocks.len(), &branch));
        for ((wire, sample, _), value) in izip!(&results, values.map_err(|error| self.blame(selector, error))?) {
            self.wires[*wire].set(Some(Edge { value, ..*sample }));
        }
        Ok(())
    }

    /// A branch's result, whose contents mention only the symbols that exist outside the branch.
    fn leaving(&self, value: Value, outer_symbols: usize) -> Result<Value> {
        let ty = self.builder.ty(value);
        let is_outer = |dim: &Dim| {
            let mut newest = None;
            dim.for_each_symbol(&mut |symbol| newest = newest.max(Some(symbol.index as usize)));
            newest < Some(outer_symbols)
        };
        match ty.contents.shape().filter(|dims| !dims.iter().flatten().all(is_outer)) {
            Some(dims) => {
                let contents = Contents::Shaped(dims.iter().map(|dim| dim.clone().filter(is_outer)).collect());
                self.builder.host(Forget, &[value], Type { contents, ..ty })
            }
            None => Ok(value),
        }
    }

    /// Stands for a dead tensor. It is empty along each axis whose size is not a constant.
    fn filler(&self, like: &Type) -> Result<Value> {
        let sizes = like.shape.iter().flat_map(|dims| dims.iter()).map(|dim| dim.as_size().unwrap_or(0)).collect_vec();
        let contents = if like.dtype == DType::Variant { Contents::Nothing } else { Contents::Unknown };
        let ty = Type { contents, ..Type::new(like.dtype, sizes.iter().copied()) };
        self.builder.host(Filler { dtype: like.dtype, sizes }, &[], ty)
    }

    fn part(&self, part: &Part) -> Result<()> {
        self.log.written(&part.span).iter().for_each(|&wire| self.wires[wire].set(None));
        self.steps(&part.steps)
    }

    /// The head is built anew for the condition, the body and the exit, and pruning drops what each does not need.
    /// A head with effects must run just once in each iteration, so it runs ahead of the loop and at the body's end,
    /// and its results become the variables.
    fn repeat(&self, repeated: &Loop) -> Result<()> {
        let Loop { condition, start, head, body, advance, exit } = repeated;
        self.part(start)?;
        let variables = self.log.written(&start.span);
        let first = variables.iter().map(|&wire| self.edge(wire)).collect_vec();

        let has_effects = Cell::new(false);
        let test = || {
            let block = self.builder.region(|| self.part(head).and_then(|()| Ok(vec![self.select(condition)?])))?;
            has_effects.set(has_effects.get() || self.has_effects(&block));
            if has_effects.get() {
                bail!("the condition has effects");
            }
            self.adopt(&block);
            Ok(block.results[0])
        };
        let iterate = || [head, body, advance].into_iter().try_for_each(|part| self.part(part));
        let plain = self.builder.attempt(|| self.while_loop(condition, variables, &test, &iterate));
        if !has_effects.get() {
            return plain.and_then(|()| self.part(head)).and_then(|()| self.part(exit));
        }

        izip!(variables, first).for_each(|(&wire, edge)| self.wires[wire].set(Some(edge)));
        self.part(head)?;
        let carried = self.log.outliving(variables.iter().chain(self.log.written(&head.span)), &head.span);
        let iterate = || [body, advance, head].into_iter().try_for_each(|part| self.part(part));
        self.while_loop(condition, &carried, &|| self.select(condition), &iterate)?;
        self.part(exit)
    }

    fn has_effects(&self, block: &Block) -> bool {
        let (function, mut found) = (self.builder.function(), false);
        function.walk(block, &mut |node| {
            found |= matches!(node.op, Op::Host(_) | Op::Late(_)) && function.effect(node) != Effect::Pure;
        });
        found
    }

    /// A loop whose variables are the given wires.
    fn while_loop(
        &self,
        condition: &Selector,
        wires: &[Wire],
        test: &dyn Fn() -> Result<Value>,
        iterate: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let first = wires.iter().map(|&wire| self.edge(wire)).collect_vec();
        let set = |values: &[Value]| {
            for (&wire, &first, &value) in izip!(wires, &first, values) {
                self.wires[wire].set(Some(Edge { value, ..first }));
            }
        };
        let caller = self.builder.origin();
        let test = |values: &[Value]| {
            set(values);
            self.as_caller(&caller, test)
        };
        let body = |values: &[Value]| {
            set(values);
            self.as_caller(&caller, iterate)?;
            let next =
                |(&wire, &value): (&Wire, &Value)| self.retyped(self.edge(wire).value, self.builder.dtype(value));
            Ok(izip!(wires, values).map(next).collect())
        };
        let initial = first.iter().map(|edge| edge.value).collect_vec();
        let last = self.at(condition.task, || self.builder.while_loop(&initial, &test, &body));
        set(&last.map_err(|error| self.blame(condition, error))?);
        Ok(())
    }
}

fn dead() -> Op {
    Op::Fail(Failure { unsupported: false, message: DEAD.into() })
}
