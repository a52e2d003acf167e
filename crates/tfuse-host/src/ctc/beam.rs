//! Decoding by a beam search over prefixes. The last class is the blank.

use super::{NEVER, Sequences, log_add, log_normaliser, sparse_rows};
use crate::{arguments, zeroed};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tfuse_eval::{Meter, cast};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Tensor, ensure};

/// `(logits, lengths) -> (each path's indices.., values.., shapes.., log probabilities)`.
#[derive(Debug, Serialize, Deserialize)]
pub struct CtcBeamSearch {
    pub width: usize,
    pub paths: usize,
    /// Whether equal neighbours in a result merge, even where a blank stood between them.
    pub merge_repeated: bool,
}

#[tfuse_ir::tagged]
impl HostOp for CtcBeamSearch {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [logits, lengths] = arguments(inputs)?;
        let (&Self { width, paths, .. }, sequences) = (self, Sequences::new(&logits, &lengths)?);
        ensure!((1..=width).contains(&paths), "a beam of width {width} cannot give {paths} paths");
        let shape = [sequences.batch(), paths];
        let mut scores: Vec<f64> = zeroed(&shape, budget)?;
        let (mut meter, mut decoded) = (Meter::new(budget), vec![Vec::new(); paths]);
        for (row, scores) in scores.chunks_exact_mut(paths).enumerate() {
            let mut search = Search::new(width);
            for step in sequences.steps(row)? {
                search.advance(step, &mut meter, budget)?;
            }
            let found = search.beam.len();
            ensure!(found >= paths, "sequence {row} has {found} paths, fewer than the {paths} asked for");
            for ((&prefix, score), rows) in search.beam.iter().zip(scores).zip(&mut decoded) {
                *score = search.prefixes[prefix].now.total;
                rows.push(search.labels(prefix, self.merge_repeated));
            }
        }
        let sparse: Vec<_> = decoded.iter().map(|rows| sparse_rows(rows)).try_collect()?;
        let parts = (0..3).flat_map(|part| sparse.iter().map(move |path| path[part].clone()));
        Ok(parts.chain([cast(&Tensor::new(&shape, scores)?, logits.dtype())?]).collect())
    }
}

/// The log probabilities of a prefix: in all, and of the paths that end in a blank or in its last label.
#[derive(Clone, Copy)]
struct Odds {
    total: f64,
    blank: f64,
    label: f64,
}

const IMPOSSIBLE: Odds = Odds { total: NEVER, blank: NEVER, label: NEVER };

#[derive(Clone, Copy)]
struct Prefix {
    /// The prefix without its last label, and that label. The empty prefix has none.
    origin: Option<(usize, usize)>,
    before: Odds,
    /// Impossible unless the prefix is in the beam.
    now: Odds,
}

impl Prefix {
    /// The log probability, a step ago, of the paths that `label` would lengthen rather than merge into.
    fn open_to(&self, label: usize) -> f64 {
        if self.origin.is_some_and(|(_, last)| last == label) { self.before.blank } else { self.before.total }
    }
}

struct Search {
    width: usize,
    prefixes: Vec<Prefix>,
    by_origin: FxHashMap<(usize, usize), usize>,
    /// The likeliest first.
    beam: Vec<usize>,
}

impl Search {
    fn new(width: usize) -> Self {
        let empty = Prefix { origin: None, before: IMPOSSIBLE, now: Odds { total: 0.0, blank: 0.0, label: NEVER } };
        Self { width, prefixes: vec![empty], by_origin: FxHashMap::default(), beam: vec![0] }
    }

    fn advance(&mut self, logits: &[f64], meter: &mut Meter, budget: &Budget) -> Result<()> {
        let (normaliser, blank) = (log_normaliser(logits), logits.len() - 1);
        self.continue_prefixes(|class| logits[class] - normaliser, blank);
        // Which prefixes get into the beam depends on this order: that of a step ago.
        let parents = self.beam.clone();
        self.beam.sort_by(|&a, &b| self.prefixes[b].now.total.total_cmp(&self.prefixes[a].now.total));
        for parent in parents {
            if !self.has_room_for(self.prefixes[parent].before.total) {
                continue;
            }
            meter.spend(logits.len() * (16 + self.beam.len() / 16))?;
            // Tables double as they grow.
            budget.admit((self.prefixes.len() + blank) * 2 * size_of::<(Prefix, [usize; 3])>())?;
            for (label, logit) in logits[..blank].iter().enumerate() {
                self.offer(parent, label, logit - normaliser + self.prefixes[parent].open_to(label));
            }
        }
        Ok(())
    }

    /// Takes each prefix in the beam one step on, with no new label.
    fn continue_prefixes(&mut self, odds_of: impl Fn(usize) -> f64, blank: usize) {
        for &index in &self.beam {
            self.prefixes[index].before = self.prefixes[index].now;
        }
        for &index in &self.beam {
            let Prefix { origin, before, .. } = self.prefixes[index];
            let label = origin.map_or(NEVER, |(parent, label)| {
                let parent = &self.prefixes[parent];
                let joining = if parent.now.total == NEVER { NEVER } else { parent.open_to(label) };
                log_add(before.label, joining) + odds_of(label)
            });
            let blank = before.total + odds_of(blank);
            self.prefixes[index].now = Odds { total: log_add(blank, label), blank, label };
        }
    }

    fn has_room_for(&self, total: f64) -> bool {
        let worst = self.beam.get(self.width - 1).map_or(NEVER, |&index| self.prefixes[index].now.total);
        total > worst
    }

    /// Lets a longer prefix into the beam if it is likely enough, and is not there yet.
    fn offer(&mut self, parent: usize, label: usize, total: f64) {
        let known = self.by_origin.get(&(parent, label)).copied();
        if known.is_some_and(|index| self.prefixes[index].now.total != NEVER) {
            return;
        }
        if !self.has_room_for(total) {
            if let Some(index) = known {
                self.prefixes[index].before = IMPOSSIBLE;
            }
            return;
        }
        let index = known.unwrap_or_else(|| {
            self.by_origin.insert((parent, label), self.prefixes.len());
            self.prefixes.push(Prefix { origin: Some((parent, label)), before: IMPOSSIBLE, now: IMPOSSIBLE });
            self.prefixes.len() - 1
        });
        self.prefixes[index].now = Odds { total, blank: NEVER, label: total };
        for dropped in self.beam.drain((self.width - 1).min(self.beam.len())..) {
            self.prefixes[dropped].now = IMPOSSIBLE;
        }
        self.beam.insert(self.beam.partition_point(|&other| self.prefixes[other].now.total >= total), index);
    }

    fn labels(&self, prefix: usize, merge_repeated: bool) -> Vec<i64> {
        let origins = std::iter::successors(self.prefixes[prefix].origin, |&(parent, _)| self.prefixes[parent].origin);
        let mut labels = origins.map(|(_, label)| label as i64).collect_vec();
        labels.reverse();
        if merge_repeated {
            labels.dedup();
        }
        labels
    }
}
