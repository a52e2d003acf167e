//! A dataset as the body of a loop.
//!
//! Every stage keeps its state among the loop's variables. On each turn the last stage takes one step, in which it
//! emits an element, reports the end, or only changes its state. It may step one of its sources to do so. No stage
//! needs a loop of its own, and no element is made before it is asked for.

use super::{Callee, Dataset, Stage};
use crate::ops::array::with_rank;
use crate::ops::control::truth;
use crate::ops::lists::{self, Rows};
use crate::ops::prelude::*;
use itertools::{Itertools, izip};
use std::ops::Range;
use tfuse_ir::{Effect, Node, Op};

/// A dataset that is used twice counts twice, so a short graph can describe any number.
const MAX_STAGES: usize = 200;

/// The values of all the loop's variables.
pub type State = Vec<Value>;
/// Builds what follows an element.
type Emit<'a> = &'a dyn Fn(State, Vec<Value>) -> Result<State>;
type Then<'a> = &'a dyn Fn(State) -> Result<State>;

pub struct Stream {
    dataset: Dataset,
    operands: Vec<Value>,
    sources: Vec<Stream>,
    rows: Option<Rows>,
    /// The variables of the sources, and then this stage's own.
    variables: Range<usize>,
    /// Where this stage's own start. The first counts something; the others differ from stage to stage.
    counter: usize,
}

/// Builds streams, and collects their variables' initial values.
pub struct Loop<'a, 'g> {
    pub cx: &'a Import<'g>,
    pub initial: State,
    stages: usize,
}

impl<'a, 'g> Loop<'a, 'g> {
    pub fn new(cx: &'a Import<'g>, initial: State) -> Self {
        Self { cx, initial, stages: 0 }
    }

    pub fn stream(&mut self, dataset: Value) -> Result<Stream> {
        self.stages += 1;
        if self.stages > MAX_STAGES {
            unsupported!("the dataset has more than {MAX_STAGES} stages");
        }
        let (cx, first) = (self.cx, self.initial.len());
        let described = match cx.function().producer(dataset) {
            Some(Node { op: Op::Host(host), inputs, .. }) => host.downcast().cloned().zip(Some(inputs.clone())),
            _ => None,
        };
        let Some((dataset @ Dataset { source_count, .. }, inputs)) = described else {
            unsupported!("the dataset must be made from tensors or a range, outside any branch or loop");
        };
        let sources: Vec<_> = inputs[..source_count].iter().map(|&source| self.stream(source)).try_collect()?;
        let (operands, counter) = (inputs[source_count..].to_vec(), self.initial.len());
        let rows = matches!(dataset.stage, Stage::Slices).then(|| Rows::new(cx, &operands)).transpose()?;

        self.initial.push(cx.scalar(if rows.is_some() { DType::I32 } else { DType::I64 }, 0)?);
        match dataset.stage {
            Stage::Scan(_, count) => self.initial.extend(&operands[..count]),
            Stage::Repeat => self.initial.push(cx.scalar(DType::Bool, false)?),
            Stage::Batch => {
                self.initial.push(cx.scalar(DType::Bool, false)?);
                self.add_lists(&sources[0].dataset.components)?;
            }
            Stage::Zip => {
                let waiting = &sources[..source_count - 1];
                waiting.iter().try_for_each(|source| self.add_lists(&source.dataset.components))?;
            }
            _ => {}
        }
        Ok(Stream { dataset, operands, sources, rows, variables: first..self.initial.len(), counter })
    }

    /// Adds a variable for each component: a list, which starts out empty.
    pub fn add_lists(&mut self, components: &[(DType, DeclaredShape)]) -> Result<()> {
        let cx = self.cx;
        for (dtype, shape) in components {
            self.initial.push(lists::empty(cx, *dtype, lists::element_shape(cx, shape)?, cx.scalar(DType::I32, -1)?)?);
        }
        Ok(())
    }

    /// Appends each tensor to its list among the variables.
    pub fn push(&self, variables: &mut [Value], element: Vec<Value>) -> Result<()> {
        for (list, tensor) in izip!(variables, element) {
            *list = lists::push_back(self.cx, *list, tensor)?;
        }
        Ok(())
    }

    pub fn step(&self, stream: &Stream, state: State, emit: Emit, end: Then) -> Result<State> {
        let (cx, operands, at) = (self.cx, &stream.operands[..], stream.counter);
        let count = state[at];
        let emit: Emit = &|state, element| {
            let dtypes = stream.dataset.components.iter().map(|&(dtype, _)| dtype);
            let fits = element.iter().map(|&tensor| cx.dtype(tensor)).eq(dtypes);
            ensure!(fits, "an element does not have the dtypes that its dataset declares");
            emit(state, element)
        };
        let counted = |state| self.counted(state, at);
        let pull = |state, emit: Emit| self.step(&stream.sources[0], state, emit, end);
        match &stream.dataset.stage {
            Stage::Range => {
                let (start, stop, step) = (operands[0], operands[1], operands[2]);
                let value = cx.add(start, cx.mul(count, step)?)?;
                let is_inside = cx.select(cx.less(0.0, step)?, cx.less(value, stop)?, cx.less(stop, value)?)?;
                let element = vec![cx.cast(value, stream.dataset.components[0].0)?];
                self.either(is_inside, state, &|state| emit(counted(state)?, element.clone()), end)
            }
            Stage::Single => {
                self.either(cx.equal(count, 0.0)?, state, &|state| emit(counted(state)?, operands.to_vec()), end)
            }
            Stage::Slices => {
                let rows = stream.rows.as_ref().expect("slices are built with their rows");
                self.either(
                    cx.less(count, rows.count)?,
                    state,
                    &|state| emit(counted(state)?, rows.at(cx, count)?),
                    end,
                )
            }
            Stage::Map(function) => {
                pull(state, &|state, element| emit(state, function.call(cx, &[&element, operands])?))
            }
            Stage::Filter(predicate) => pull(state, &|state, element| {
                let holds = self.test(predicate, &element, operands)?;
                self.either(holds, state, &|state| emit(state, element.clone()), &Ok)
            }),
            Stage::TakeWhile(predicate) => pull(state, &|state, element| {
                let holds = self.test(predicate, &element, operands)?;
                self.either(holds, state, &|state| emit(state, element.clone()), end)
            }),
            Stage::Scan(function, length) => pull(state, &|mut state, element| {
                let carried = &mut state[at + 1..][..*length];
                let results = function.call(cx, &[carried, &element, &operands[*length..]])?;
                let Some((next, element)) = results.split_at_checked(*length) else {
                    bail!("the scan loses its state")
                };
                carried.copy_from_slice(next);
                emit(state, element.to_vec())
            }),
            Stage::Take => {
                let next: Then = &|state| pull(state, &|state, element| emit(counted(state)?, element));
                self.either(cx.equal(count, operands[0])?, state, end, next)
            }
            Stage::Skip => {
                let unless_skipped: Emit = &|state, element| {
                    self.either(cx.less(count, operands[0])?, state, &counted, &|state| emit(state, element.clone()))
                };
                self.either(cx.less(operands[0], 0.0)?, state, end, &|state| pull(state, unless_skipped))
            }
            Stage::Concatenate => {
                let first: Then = &|state| self.step(&stream.sources[0], state, emit, &counted);
                self.either(cx.equal(count, 0.0)?, state, first, &|state| {
                    self.step(&stream.sources[1], state, emit, end)
                })
            }
            Stage::Cache => pull(state, emit),
            Stage::Repeat => self.repeat(stream, state, emit, end),
            Stage::Batch => self.batch(stream, state, emit, end),
            Stage::Zip => self.zip(stream, state, emit, end),
        }
    }

    /// Counts the passes, and notes whether there was any element: no number of empty passes gives one.
    fn repeat(&self, stream: &Stream, state: State, emit: Emit, end: Then) -> Result<State> {
        let (cx, source, at) = (self.cx, &stream.sources[0], stream.counter);
        self.refuse_unstable_cache(source)?;
        let restart: Then = &|state| self.counted(self.reset(state, source.variables.clone()), at);
        let next: Then = &|state| {
            let noted: Emit = &|state, element| emit(self.flagged(state, at + 1)?, element);
            self.step(source, state, noted, &|state| self.either(state[at + 1], state, restart, end))
        };
        self.either(cx.equal(state[at], stream.operands[0])?, state, end, next)
    }

    /// Counts the elements that wait in its lists, and notes whether the source has ended.
    fn batch(&self, stream: &Stream, state: State, emit: Emit, end: Then) -> Result<State> {
        let (cx, source, at) = (self.cx, &stream.sources[0], stream.counter);
        let (size, drops_remainder) = (stream.operands[0], stream.operands[1]);
        let (count, has_ended, waiting) = (state[at], state[at + 1], at + 2..stream.variables.end);
        let is_due = cx.or(has_ended, cx.equal(count, size)?)?;
        let is_enough = cx.less_equal(cx.select(drops_remainder, size, 1.0)?, count)?;

        let collect: Emit = &|mut state, element| {
            self.push(&mut state[waiting.clone()], element)?;
            self.counted(state, at)
        };
        let release: Then = &|state| {
            let stacked = |(&list, (dtype, shape)): (&Value, &(DType, DeclaredShape))| {
                lists::stack(cx, *dtype, list, lists::element_shape(cx, shape)?, None)
            };
            let batch = izip!(&state[waiting.clone()], &source.dataset.components).map(stacked).try_collect()?;
            emit(self.reset(self.reset(state, waiting.clone()), at..at + 1), batch)
        };
        let next: Then = &|state| self.step(source, state, collect, &|state| self.flagged(state, at + 1));
        self.either(is_due, state, &|state| self.either(is_enough, state, release, end), next)
    }

    /// Counts the sources whose element waits in its lists.
    fn zip(&self, stream: &Stream, state: State, emit: Emit, end: Then) -> Result<State> {
        let (cx, at) = (self.cx, stream.counter);
        let components = |count: usize| stream.sources[..count].iter().flat_map(|source| &source.dataset.components);
        cx.case(state[at], stream.sources.len(), &|turn| {
            let take: Emit = &|mut state, element| {
                if turn + 1 < stream.sources.len() {
                    self.push(&mut state[at + 1 + components(turn).count()..], element)?;
                    return self.counted(state, at);
                }
                let mut whole = self.first_of_each(&state[at + 1..], components(turn))?;
                whole.extend(element);
                emit(self.reset(state, at..stream.variables.end), whole)
            };
            self.step(&stream.sources[turn], state.clone(), take, end)
        })
    }

    /// The element that was pushed first.
    pub fn first_of_each<'c>(
        &self,
        variables: &[Value],
        components: impl IntoIterator<Item = &'c (DType, DeclaredShape)>,
    ) -> Result<Vec<Value>> {
        let (cx, zero) = (self.cx, self.cx.scalar(DType::I32, 0)?);
        izip!(variables, components)
            .map(|(&list, (dtype, shape))| lists::get_item(cx, *dtype, list, zero, lists::element_shape(cx, shape)?))
            .collect()
    }

    /// A cache is made anew on each pass, which gives the same elements unless making them has an effect.
    fn refuse_unstable_cache(&self, stream: &Stream) -> Result<()> {
        if !matches!(stream.dataset.stage, Stage::Cache) {
            return stream.sources.iter().try_for_each(|source| self.refuse_unstable_cache(source));
        }
        // Seen as a parameter, no state can decide a branch.
        let unknown = || self.initial.iter().map(|&value| self.cx.param(self.cx.ty(value))).collect();
        let turn = self.cx.region(|| self.step(stream, unknown(), &|state, _| Ok(state), &Ok))?;
        let (function, mut writes) = (self.cx.function(), false);
        function.walk(&turn, &mut |node| {
            writes |= matches!(node.op, Op::Host(_) | Op::Late(_))
                && function.effect(node) == Effect::Writes
                && (!node.outputs.is_empty() || node.inputs.iter().any(|&x| function.ty(x).dtype == DType::Resource));
        });
        if writes {
            unsupported!("a cached dataset cannot be repeated if making its elements changes state");
        }
        Ok(())
    }

    fn test(&self, predicate: &Callee, element: &[Value], captured: &[Value]) -> Result<Value> {
        match predicate.call(self.cx, &[element, captured])?[..] {
            [verdict] => truth(self.cx, with_rank(self.cx, verdict, 0)?),
            ref results => bail!("a predicate has one result, not {}", results.len()),
        }
    }

    fn either(&self, condition: Value, state: State, if_true: Then, if_false: Then) -> Result<State> {
        self.cx.case(condition, 2, &|branch| [if_true, if_false][branch](state.clone()))
    }

    fn counted(&self, mut state: State, at: usize) -> Result<State> {
        state[at] = self.cx.add(state[at], 1.0)?;
        Ok(state)
    }

    pub fn flagged(&self, mut state: State, at: usize) -> Result<State> {
        state[at] = self.cx.scalar(DType::Bool, true)?;
        Ok(state)
    }

    fn reset(&self, mut state: State, variables: Range<usize>) -> State {
        state[variables.clone()].copy_from_slice(&self.initial[variables]);
        state
    }
}
