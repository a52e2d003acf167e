//! Maps over any strides, with reductions and gathers: elementwise chains, softmax, normalisation, copies.

use super::loops::{Span, ceil_div, fold_axes, fold_vectors, for_each_task};
use super::program::{Action, Known, Lanes, Program, Site, Store, apply_binary, identity, lane_of};
use super::{Access, Size, Specification};
use itertools::{Itertools, izip};
use tfuse_codegen::{Int, Kernel, Lane, Vector};
use tfuse_ir::Reduction;

/// Independent chains in flight. With fewer, a long chain such as `exp` leaves the pipelines idle; with more, it spills.
pub const UNROLL: usize = 4;

/// A step that costs at least this much is kept for later passes rather than computed again.
const WORTH_KEEPING: usize = 12;

/// The axes are the kept ones and then the reduced ones, and operands have a stride for each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Map {
    pub program: Program,
    pub operands: Vec<Access>,
    pub kept: Vec<Size>,
    pub reduced: Vec<Size>,
    pub vectors: Vectors,
    pub lookup: Option<Lookup>,
}

/// The axis that vectors lie along.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vectors {
    /// The last kept axis. Each task takes a chunk of this length, or all of it.
    Kept { chunk: Option<usize> },
    /// The last reduced axis. Each task is this many neighbours on the last kept axis, whose size it divides.
    Reduced { rows: usize },
}

impl Vectors {
    fn are_reduced(self) -> bool {
        matches!(self, Self::Reduced { .. })
    }
}

/// An operand whose address also moves with an index that is read from memory, and that is the same along a vector.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lookup {
    pub operand: usize,
    pub indices: Access,
    pub are_wide: bool,
    pub stride: Size,
    pub limit: Size,
    /// The argument through which a bad index is reported.
    pub fault: usize,
}

impl Specification for Map {
    fn name(&self) -> String {
        let kind = match (&self.lookup, self.reduced.is_empty()) {
            (Some(_), _) => "gather",
            (None, false) => "reduce",
            (None, true) if self.program.steps.len() == 1 => "copy",
            (None, true) => "map",
        };
        format!("{kind} {}", self.kept.iter().chain(&self.reduced).format("x"))
    }

    fn generate(&self, k: &Kernel) {
        let passes = Passes::new(self, k);
        let mut sizes = self.kept.iter().map(|size| size.get(k)).collect_vec();
        let chunk = match self.vectors {
            Vectors::Kept { chunk } => chunk,
            Vectors::Reduced { rows } => {
                sizes.last_mut().into_iter().for_each(|size| *size = k.div(*size, rows));
                return for_each_task(k, &sizes, |task| {
                    let place = |row: usize| {
                        let mut position = task.to_vec();
                        position.last_mut().into_iter().for_each(|last| *last = k.add(k.mul(*last, rows), row));
                        (position, 1)
                    };
                    passes.run(&(0..rows).map(place).collect_vec(), 0.into());
                });
            }
        };
        let length = sizes.pop().expect("vectors lie along a kept axis");
        sizes.push(chunk.map_or(1.into(), |chunk| ceil_div(k, length, chunk)));
        for_each_task(k, &sizes, |task| {
            let (&chunk_index, outer) = task.split_last().expect("the chunk is the last axis");
            let start = k.mul(chunk_index, chunk.unwrap_or(0));
            let run = |count: Int, looked_up: Int| {
                fold_vectors(k, count, [passes.lanes, UNROLL], (), &|spans, ()| {
                    let place = |span: &Span| ([outer, &[k.add(start, span.first)]].concat(), span.count);
                    passes.run(&spans.iter().map(place).collect_vec(), looked_up);
                });
            };
            self.look_up(k, outer, |looked_up| match (chunk, length.constant()) {
                (None, _) => run(length, looked_up),
                (Some(chunk), None) => run(k.min(k.sub(length, start), chunk), looked_up),
                (Some(chunk), Some(length)) => {
                    let whole = || run(chunk.into(), looked_up);
                    let rest = || run((length % chunk as i64).into(), looked_up);
                    k.branch(k.less(chunk_index, length / chunk as i64), whole, rest);
                }
            });
        });
    }
}

impl Map {
    /// Runs `body` with the looked-up operand's offset, unless the index is out of range.
    fn look_up(&self, k: &Kernel, position: &[Int], body: impl FnOnce(Int)) {
        let Some(lookup) = &self.lookup else { return body(0.into()) };
        let address = lookup.indices.at(k, position);
        let index = if lookup.are_wide { k.load_i64(address) } else { k.load_i32(address) };
        let limit = lookup.limit.get(k);
        let report = || {
            k.store_i64(k.argument(lookup.fault), 1);
            k.store_i64(k.add(k.argument(lookup.fault), 8), index);
        };
        let is_in_range = k.less(k.choose(k.less(index, 0), limit, index), limit);
        k.branch(is_in_range, || body(k.mul(index, lookup.stride.get(k))), report);
    }

    /// Whether an operand is the same all along the reduced axes.
    fn is_uniform(&self, operand: usize) -> bool {
        self.operands[operand].strides[self.kept.len()..].iter().all(|&stride| stride == Size::Fixed(0))
    }

    /// For each step, the first pass over the reduced axes that can compute it, and whether it is the same along them.
    fn stages(&self) -> Vec<Stage> {
        let mut stages: Vec<Stage> = Vec::new();
        for step in &self.program.steps {
            let inputs = || step.inputs.iter().map(|&input| stages[input]);
            let pass = inputs().map(|stage| stage.pass).max().unwrap_or(0);
            stages.push(match step.action {
                Action::Reduce(_) => Stage { pass: pass + 1, is_uniform: true },
                Action::Load(operand) => Stage { pass, is_uniform: self.is_uniform(operand) },
                _ => Stage { pass, is_uniform: inputs().all(|stage| stage.is_uniform) },
            });
        }
        stages
    }

    /// The costly steps that a later pass would compute again. Each gets a row of scratch memory.
    pub fn kept_steps(&self) -> Vec<usize> {
        if !self.vectors.are_reduced() || self.reduced.len() > 1 {
            return Vec::new();
        }
        let (steps, stages) = (&self.program.steps, self.stages());
        // The first and the last pass in which each step is needed.
        let mut needed = vec![(usize::MAX, 0); steps.len()];
        let widen = |range: &mut (usize, usize), (first, last): (usize, usize)| {
            *range = (range.0.min(first), range.1.max(last))
        };
        self.program
            .stores
            .iter()
            .for_each(|store| widen(&mut needed[store.step], (stages[store.step].pass, stages[store.step].pass)));
        let mut kept = Vec::new();
        for (index, step) in steps.iter().enumerate().rev() {
            let (first, last) = needed[index];
            let passed_on = match step.action {
                Action::Reduce(_) => (stages[index].pass - 1, stages[index].pass - 1),
                _ if first < last && !stages[index].is_uniform && step.cost() >= WORTH_KEEPING => {
                    kept.push(index);
                    (first, first)
                }
                _ => (first, last),
            };
            step.inputs.iter().for_each(|&input| widen(&mut needed[input], passed_on));
        }
        kept
    }
}

#[derive(Clone, Copy)]
struct Stage {
    pass: usize,
    is_uniform: bool,
}

/// The passes over the reduced axes, for a few vectors' positions among the kept axes.
struct Passes<'a> {
    k: &'a Kernel,
    map: &'a Map,
    stages: Vec<Stage>,
    kept_steps: Vec<usize>,
    lanes: usize,
}

/// A position among the first axes, and the number of elements in the vector there.
type Place = (Vec<Int>, usize);

/// One reduction that a pass computes.
struct Sum {
    step: usize,
    reduction: Reduction,
    lane: Lane,
}

impl<'a> Passes<'a> {
    fn new(map: &'a Map, k: &'a Kernel) -> Self {
        Self { k, map, stages: map.stages(), kept_steps: map.kept_steps(), lanes: k.isa().lanes(map.program.width) }
    }

    fn at<T>(&self, (position, count): &Place, looked_up: Int, body: impl FnOnce(&Site) -> T) -> T {
        let axis = self.map.kept.len() + if self.map.vectors.are_reduced() { self.map.reduced.len() } else { 0 };
        let locate = |operand: usize| {
            let access = &self.map.operands[operand];
            let moves = self.map.lookup.as_ref().is_some_and(|lookup| lookup.operand == operand);
            (
                self.k.add(access.at(self.k, position), if moves { looked_up } else { 0.into() }),
                access.strides[axis - 1],
            )
        };
        body(&Site { count: *count, locate: &locate })
    }

    fn run(&self, places: &[Place], looked_up: Int) {
        let (k, program) = (self.k, &self.map.program);
        let mut known = vec![program.nothing_known(); places.len()];
        let (uniform, varying): (Vec<Store>, Vec<Store>) =
            program.stores.iter().partition(|store| self.map.is_uniform(store.operand));
        let mut in_scratch = Vec::new();
        let pass_count =
            if self.map.reduced.is_empty() { 0 } else { self.stages.iter().map(|s| s.pass + 1).max().unwrap_or(0) };
        for pass in 0..pass_count {
            let stores = varying.iter().copied().filter(|store| self.stages[store.step].pass == pass).collect_vec();
            let sums = self.sums(pass);
            if stores.is_empty() && sums.is_empty() {
                continue;
            }
            for (place, known) in izip!(places, &mut known) {
                let ready = self.stages.iter().positions(|stage| stage.is_uniform && stage.pass <= pass);
                self.at(place, looked_up, |site| ready.for_each(|step| _ = program.value(k, step, known, site)));
            }
            let roots =
                stores.iter().map(|store| store.step).chain(sums.iter().map(|sum| program.steps[sum.step].inputs[0]));
            let to_scratch = self.first_computed(roots.collect(), &in_scratch);
            let totals = self.sweep(
                places,
                &known,
                &Pass { stores, sums: &sums, in_scratch: &in_scratch, to_scratch: &to_scratch },
            );
            for (known, totals) in izip!(&mut known, totals) {
                izip!(&sums, totals).for_each(|(sum, total)| known[sum.step] = Some(Lanes::Numbers(total)));
            }
            in_scratch.extend(to_scratch);
        }
        k.interleave(places.len(), |i| {
            self.at(&places[i], looked_up, |site| {
                uniform.iter().for_each(|&store| program.store(k, store, &mut known[i], site))
            });
        });
    }

    fn sums(&self, pass: usize) -> Vec<Sum> {
        let sum = |(index, step): (usize, &super::program::Step)| match step.action {
            Action::Reduce(reduction) if self.stages[index].pass == pass + 1 => {
                Some(Sum { step: index, reduction, lane: lane_of(step.dtype)? })
            }
            _ => None,
        };
        self.map.program.steps.iter().enumerate().filter_map(sum).collect()
    }

    /// The kept steps that a pass computes on its way to the given ones.
    fn first_computed(&self, mut pending: Vec<usize>, in_scratch: &[usize]) -> Vec<usize> {
        let mut is_reached = vec![false; self.stages.len()];
        while let Some(step) = pending.pop() {
            if !self.stages[step].is_uniform
                && !in_scratch.contains(&step)
                && !std::mem::replace(&mut is_reached[step], true)
            {
                pending.extend(&self.map.program.steps[step].inputs);
            }
        }
        self.kept_steps.iter().copied().filter(|&step| is_reached[step]).collect()
    }

    /// Runs one pass, and gives each place's totals.
    fn sweep(&self, places: &[Place], known: &[Known], pass: &Pass) -> Vec<Vec<Vector>> {
        let k = self.k;
        let start = pass.sums.iter().map(|sum| identity(k, sum.reduction, sum.lane)).collect_vec();
        let sizes = self.map.reduced.iter().map(|size| size.get(k)).collect_vec();
        if !self.map.vectors.are_reduced() {
            return fold_axes(k, &sizes, &[], vec![start; places.len()], &|inner, totals| {
                k.interleave(places.len(), |i| {
                    self.visit(&([&places[i].0, inner].concat(), places[i].1), i, known[i].clone(), &totals[i], pass)
                })
            });
        }
        let (&length, outer) = sizes.split_last().expect("vectors lie along a reduced axis");
        let (rows, unroll) = (places.len(), UNROLL / places.len());
        let chains = length.constant().map_or(unroll, |length| (length as usize).div_ceil(self.lanes).min(unroll));
        let partial = fold_axes(k, outer, &[], vec![start; chains * rows], &|inner, totals| {
            fold_vectors(k, length, [self.lanes, unroll], totals, &|spans, totals| {
                let next = k.interleave(spans.len() * rows, |i| {
                    let (span, row) = (spans[i / rows], i % rows);
                    let place = ([&places[row].0, inner, &[span.first]].concat(), span.count);
                    self.visit(&place, row, known[row].clone(), &totals[i], pass)
                });
                [&next, &totals[next.len()..]].concat()
            })
        });
        k.interleave(rows, |row| {
            let total = |(position, sum): (usize, &Sum)| {
                let combine = |a, b| apply_binary(k, sum.reduction.combiner(), a, b);
                let chains = partial.iter().skip(row).step_by(rows).map(|totals| totals[position]);
                k.across_lanes(chains.tree_reduce(combine).expect("there is a chain"), combine)
            };
            pass.sums.iter().enumerate().map(total).collect()
        })
    }

    /// One vector of one pass, for one of a task's rows.
    fn visit(&self, place: &Place, row: usize, mut known: Known, totals: &[Vector], pass: &Pass) -> Vec<Vector> {
        let (k, program, count) = (self.k, &self.map.program, place.1);
        let scratch = |step: usize| {
            let own = self.kept_steps.iter().position(|&kept| kept == step).unwrap_or_default();
            let row = row * self.kept_steps.len() + own;
            let element = k.add(k.mul(self.map.reduced[0].get(k), row), place.0[place.0.len() - 1]);
            k.add(k.scratch(), k.mul(element, program.width.bytes()))
        };
        for &step in pass.in_scratch {
            known[step] =
                lane_of(program.steps[step].dtype).map(|lane| Lanes::Numbers(k.load(lane, scratch(step), count)));
        }
        self.at(place, 0.into(), |site| {
            pass.stores.iter().for_each(|&store| program.store(k, store, &mut known, site));
            for &step in pass.to_scratch {
                k.store(scratch(step), program.value(k, step, &mut known, site).numbers(), count);
            }
            let add = |(sum, &total): (&Sum, &Vector)| {
                let mut term = program.value(k, program.steps[sum.step].inputs[0], &mut known, site).numbers();
                if self.map.vectors.are_reduced() && count < self.lanes {
                    term = k.select(k.first_lanes(sum.lane, count), term, identity(k, sum.reduction, sum.lane));
                }
                apply_binary(k, sum.reduction.combiner(), total, term)
            };
            izip!(pass.sums, totals).map(add).collect()
        })
    }
}

/// What one sweep over the reduced axes does.
struct Pass<'a> {
    stores: Vec<Store>,
    sums: &'a [Sum],
    /// Steps that an earlier pass left in scratch memory, and steps that this one leaves there.
    in_scratch: &'a [usize],
    to_scratch: &'a [usize],
}
