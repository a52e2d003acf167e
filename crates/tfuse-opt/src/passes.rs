//! The table of passes.

use crate::cluster::{Policy, cluster};
use crate::integers::has_int8_weights;
use crate::rewrite::{RuleSets, rewrite, scan_loops};
use crate::{Remark, RemarkKind, decompose, group, integers, simplify};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};
use tfuse_ir::{Function, verify};
use tfuse_tensor::{Result, bail, traced};

struct Pass {
    name: &'static str,
    /// Whether targets rely on it. The others only make the function faster.
    required: bool,
    /// The passes that must have run by then.
    after: &'static [&'static str],
    work: Work,
}

enum Work {
    Rewrite(RuleSets),
    /// Skipped for the functions that these rules have no work in, which are most.
    RewriteIf(fn(&Function) -> bool, RuleSets),
    /// Skipped where there is no policy.
    Place(fn(Function, &dyn Policy, &mut Vec<Remark>) -> Result<Function>),
    Rebuild(fn(Function) -> Result<Function>),
    Reorder(fn(&mut Function)),
}

const PASSES: &[Pass] = &[
    Pass { name: "simplify", required: false, after: &[], work: Work::Rewrite(simplify::RULES) },
    Pass { name: "integers", required: false, after: &[], work: Work::RewriteIf(has_int8_weights, &[integers::RULES]) },
    Pass { name: "widen", required: false, after: &[], work: Work::RewriteIf(has_int8_weights, &[integers::WIDEN]) },
    Pass { name: "scan", required: false, after: &[], work: Work::Rebuild(scan_loops) },
    Pass { name: "decompose", required: true, after: &[], work: Work::Rewrite(&[decompose::RULES]) },
    Pass { name: "simplify", required: false, after: &["decompose"], work: Work::Rewrite(simplify::RULES) },
    Pass { name: "cluster", required: true, after: &["decompose"], work: Work::Place(cluster) },
    Pass { name: "group", required: false, after: &["cluster"], work: Work::Reorder(group::group) },
];

/// The passes that leave composites whole, and suit any target.
pub const NEUTRAL_PASSES: &[&str] = &["simplify", "scan", "simplify"];

/// A function after some passes.
pub struct Optimized {
    pub function: Function,
    pub remarks: Vec<Remark>,
}

impl Optimized {
    /// The names of the rules that fired.
    pub fn fired(&self) -> BTreeSet<&'static str> {
        self.remarks.iter().filter(|remark| remark.kind == RemarkKind::Fired).map(|remark| remark.text).collect()
    }
}

/// What [`optimize`] runs, in order.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    PASSES.iter().map(|pass| pass.name)
}

/// Runs every pass. With no policy, nothing is clustered.
pub fn optimize(function: Function, policy: Option<&dyn Policy>) -> Result<Function> {
    Ok(run(function, PASSES, policy)?.function)
}

/// Runs the named passes, in the order given.
pub fn run_passes(function: Function, names: &[&str], policy: Option<&dyn Policy>) -> Result<Optimized> {
    let find = |name: &&str| match PASSES.iter().find(|pass| pass.name == *name) {
        Some(pass) => Ok(pass),
        None => bail!("there is no pass named '{name}'; the passes are {}", pass_names().unique().format(", ")),
    };
    run(function, names.iter().map(find).collect::<Result<Vec<_>>>()?, policy)
}

/// Every rewrite rule by name, with whether it keeps rounding as it is.
pub fn rules() -> BTreeMap<&'static str, bool> {
    let sets = PASSES.iter().flat_map(|pass| match pass.work {
        Work::Rewrite(sets) | Work::RewriteIf(_, sets) => sets,
        _ => &[],
    });
    sets.copied().flatten().map(|rule| (rule.name, rule.exact)).collect()
}

fn run<'a>(
    mut function: Function,
    passes: impl IntoIterator<Item = &'a Pass>,
    policy: Option<&dyn Policy>,
) -> Result<Optimized> {
    let mut remarks = Vec::new();
    for pass in passes {
        function = traced!("pass", name = pass.name, required = pass.required, after = pass.after.join(", "); {
            pass.run(function, policy, &mut remarks)
        })?;
    }
    Ok(Optimized { function, remarks })
}

impl Pass {
    fn run(&self, mut function: Function, policy: Option<&dyn Policy>, remarks: &mut Vec<Remark>) -> Result<Function> {
        match (&self.work, policy) {
            (Work::Rebuild(rebuild), _) => function = rebuild(function)?,
            (Work::RewriteIf(applies, _), _) if !applies(&function) => {}
            (Work::Rewrite(rules) | Work::RewriteIf(_, rules), _) => {
                function = rewrite(function, rules, policy, remarks)?
            }
            (Work::Place(place), Some(policy)) => function = place(function, policy, remarks)?,
            (Work::Place(_), None) => {}
            (Work::Reorder(reorder), _) => reorder(&mut function),
        }
        if cfg!(debug_assertions) {
            verify(&function).map_err(|error| error.at(format_args!("after the pass '{}'", self.name)))?;
        }
        Ok(function)
    }
}

#[cfg(test)]
mod tests {
    use super::PASSES;

    #[test]
    fn each_pass_comes_after_required_passes_that_it_names() {
        for (position, pass) in PASSES.iter().enumerate() {
            for &name in pass.after {
                let has_run = PASSES[..position].iter().any(|earlier| earlier.name == name && earlier.required);
                assert!(has_run, "{} must come after {name}", pass.name);
            }
        }
    }
}
