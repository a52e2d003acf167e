//! Ops that see each row of a tensor's last axis as a set or a sequence.

use super::{Sparse, require_order};
use crate::indexing::{filled, ravel, shape_from};
use crate::search::label_together;
use itertools::{EitherOrBoth, Itertools, izip};
use serde::{Deserialize, Serialize};
use tfuse_eval::Meter;
use tfuse_eval::layout::{concat, gather_rows, unravel};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, DType, Result, Shape, Tensor, bail, element_count, ensure};

/// A vector of values, and the row in which each lies.
struct Rows {
    /// The shape without its last axis.
    shape: Shape,
    /// Row-major positions in `shape`.
    of_values: Vec<usize>,
    values: Tensor,
}

fn row_shape(shape: &[usize]) -> Result<Shape> {
    ensure!(shape.len() >= 2, "expected rank 2 or more, not the shape {shape:?}");
    element_count(&shape[..shape.len() - 1])?;
    Ok(shape[..shape.len() - 1].into())
}

impl Rows {
    fn of_dense(x: &Tensor) -> Result<Self> {
        let shape = row_shape(x.shape())?;
        let of_values = (0..x.len()).map(|position| position / x.shape()[shape.len()]).collect();
        Ok(Self { shape, of_values, values: x.part(0, &[x.len()])? })
    }

    /// `shape` is the sparse tensor's own, or a larger one.
    fn of_sparse(x: Sparse, shape: &[i64], is_strict: bool) -> Result<Self> {
        let shape = row_shape(&shape_from(shape)?)?;
        if is_strict {
            x.require_in_range()?;
            require_order(x.all_indices())?;
        }
        let Some(of_values) = x.all_indices().map(|index| ravel(index, &shape)).collect() else {
            bail!("a sparse index is outside the shape {:?}", x.shape);
        };
        Ok(Self { shape, of_values, values: x.values.clone() })
    }

    /// Reads one dense or sparse tensor from the start of the list, and returns the rest of the list.
    fn first_of(inputs: &[Tensor], is_sparse: bool, is_strict: bool) -> Result<(Self, &[Tensor])> {
        match inputs {
            [dense, rest @ ..] if !is_sparse => Ok((Self::of_dense(dense)?, rest)),
            _ => Sparse::first_of(inputs).and_then(|(x, rest)| Ok((Self::of_sparse(x, x.shape, is_strict)?, rest))),
        }
    }

    /// Each row's distinct members in ascending order: a row, a key and the position of one such value.
    fn members(&self) -> Result<Vec<(usize, Key<'_>, usize)>> {
        let keys = match self.values.dtype() {
            DType::String => self.values.as_slice::<Bytes>()?.iter().map(|text| Key::Text(text)).collect_vec(),
            _ => self.values.to_integers()?.into_iter().map(Key::Number).collect(),
        };
        let all = izip!(self.of_values.iter().copied(), keys, 0..).sorted_unstable();
        Ok(all.dedup_by(|a, b| (a.0, a.1) == (b.0, b.1)).collect())
    }

    /// Each run of values that share a row, as that row and the run's labels.
    fn sequences<'a>(&'a self, mut labels: &'a [i64]) -> impl Iterator<Item = (usize, &'a [i64])> {
        self.of_values.chunk_by(usize::eq).map(move |run| {
            let own;
            (own, labels) = labels.split_at(run.len());
            (run[0], own)
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Number(i64),
    Text(&'a [u8]),
}

/// Which members a set operation keeps.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum SetRule {
    OnlyFirst,
    OnlySecond,
    Both,
    Either,
}

/// `(dense or sparse, dense or sparse) -> sparse`, row by row. Each row of the result is sorted.
#[derive(Debug, Serialize, Deserialize)]
pub struct SetOperation {
    pub rule: SetRule,
    pub are_sparse: [bool; 2],
    pub checks_indices: bool,
}

#[tfuse_ir::tagged]
impl HostOp for SetOperation {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let (a, rest) = Rows::first_of(&inputs, self.are_sparse[0], self.checks_indices)?;
        let (b, _) = Rows::first_of(rest, self.are_sparse[1], self.checks_indices)?;
        ensure!(a.shape == b.shape, "the sets are laid out as {:?} and {:?}", a.shape, b.shape);
        let merged = a.members()?.into_iter().merge_join_by(b.members()?, |a, b| (a.0, a.1).cmp(&(b.0, b.1)));
        let keep = |pair: EitherOrBoth<(usize, Key, usize)>| match (self.rule, pair) {
            (SetRule::OnlyFirst | SetRule::Either, EitherOrBoth::Left(member))
            | (SetRule::Both | SetRule::Either, EitherOrBoth::Both(member, _)) => Some((member.0, member.2)),
            (SetRule::OnlySecond | SetRule::Either, EitherOrBoth::Right(member)) => {
                Some((member.0, a.values.len() + member.2))
            }
            _ => None,
        };
        let (rows, sources): (Vec<usize>, Vec<usize>) = merged.filter_map(keep).unzip();
        let (mut indices, mut widest) = (Vec::new(), 0);
        for set in rows.chunk_by(usize::eq) {
            let row = unravel(set[0], &a.shape);
            (0..set.len()).for_each(|column| indices.extend(row.iter().chain([&column]).map(|&part| part as i64)));
            widest = widest.max(set.len());
        }
        Ok(vec![
            Tensor::new(&[rows.len(), a.shape.len() + 1], indices)?,
            gather_rows(&concat(&[a.values, b.values], 0, budget)?, &sources, budget)?,
            Tensor::vector(a.shape.iter().chain([&widest]).map(|&size| size as i64).collect()),
        ])
    }
}

/// `(sparse) -> sizes`: the number of distinct values in each row.
#[derive(Debug, Serialize, Deserialize)]
pub struct SetSize {
    pub checks_indices: bool,
}

#[tfuse_ir::tagged]
impl HostOp for SetSize {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let (sets, _) = Rows::first_of(&inputs, true, self.checks_indices)?;
        let mut sizes = filled(0i32, sets.shape.iter().product(), budget)?;
        sets.members()?.iter().for_each(|member| sizes[member.0] += 1);
        Ok(vec![Tensor::new(&sets.shape, sizes)?])
    }
}

/// `(sparse hypothesis, sparse truth) -> distances`: Levenshtein's, row by row.
#[derive(Debug, Serialize, Deserialize)]
pub struct EditDistance {
    /// Whether to divide by the length of the truth.
    pub normalises: bool,
}

#[tfuse_ir::tagged]
impl HostOp for EditDistance {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let (guess, rest) = Sparse::first_of(&inputs)?;
        let (truth, _) = Sparse::first_of(rest)?;
        ensure!(guess.rank() == truth.rank(), "the shapes {:?} and {:?} differ in rank", guess.shape, truth.shape);
        let shape = izip!(guess.shape, truth.shape).map(|(&a, &b)| a.max(b)).collect_vec();
        let (guess, truth) = (Rows::of_sparse(guess, &shape, false)?, Rows::of_sparse(truth, &shape, false)?);
        let [guess_labels, truth_labels] = label_together(&guess.values, &truth.values, budget)?;
        let (mut distances, mut meter) = (filled(0f32, truth.shape.iter().product(), budget)?, Meter::new(budget));
        for pair in guess.sequences(&guess_labels).merge_join_by(truth.sequences(&truth_labels), |a, b| a.0.cmp(&b.0)) {
            let row = pair.clone().into_left().0;
            let (guess, truth) = pair.map_any(|run| run.1, |run| run.1).or_default();
            let divisor = if self.normalises { truth.len() } else { 1 };
            distances[row] = levenshtein(guess, truth, &mut meter)? as f32 / divisor as f32;
        }
        Ok(vec![Tensor::new(&truth.shape, distances)?])
    }
}

fn levenshtein(a: &[i64], b: &[i64], meter: &mut Meter) -> Result<usize> {
    let mut costs = (0..=b.len()).collect_vec();
    for (done, x) in a.iter().enumerate() {
        meter.spend(b.len())?;
        let mut diagonal = std::mem::replace(&mut costs[0], done + 1);
        for (at, y) in b.iter().enumerate() {
            let best = (diagonal + usize::from(x != y)).min(costs[at].min(costs[at + 1]) + 1);
            diagonal = std::mem::replace(&mut costs[at + 1], best);
        }
    }
    Ok(costs[b.len()])
}
