//! Einstein summation, as views around at most one product.

use super::widened;
use crate::ops::prelude::*;
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use tfuse_ir::Reduction;
use tfuse_tensor::Dim;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Label {
    Letter(char),
    /// An axis under an ellipsis, counted from its end. Only these broadcast.
    Unnamed(usize),
}

/// A tensor with a label for each axis.
struct Term {
    value: Value,
    labels: Vec<Label>,
}

#[tf_op("Einsum")]
fn einsum(cx: &Import, inputs: &[Value]) -> Result<Value> {
    let equation: String = cx.attr("equation")?;
    let (terms, output) = parse(cx, &equation, inputs).map_err(|error| error.at(format_args!("'{equation}'")))?;
    let distinct = output.iter().copied().unique().collect_vec();
    let terms: Vec<Term> = terms.into_iter().map(|term| term.diagonal(cx)).try_collect()?;
    let result = match &terms[..] {
        [only] => only.sum_all_but(cx, &distinct)?,
        [a, b] => {
            let needed_beside = |other: &Term| [&distinct[..], &other.labels].concat();
            let (a, b) = (a.sum_all_but(cx, &needed_beside(b))?, b.sum_all_but(cx, &needed_beside(a))?);
            contract(cx, &a, &b, &distinct)?
        }
        _ => bail!("expected one or two inputs, not {}", terms.len()),
    };
    result.spread(cx, &output)
}

/// The inputs, typed so that each letter has one size, and the labels of the result.
fn parse(cx: &Import, equation: &str, inputs: &[Value]) -> Result<(Vec<Term>, Vec<Label>)> {
    let Some((left, right)) = equation.split("->").collect_tuple() else { bail!("expected exactly one '->'") };
    let subscripts = left.split(',').collect_vec();
    ensure!(subscripts.len() == inputs.len(), "expected {} inputs, not {}", subscripts.len(), inputs.len());

    let mut sizes: FxHashMap<Label, Dim> = FxHashMap::default();
    let (mut terms, mut most_unnamed) = (Vec::new(), 0);
    for (subscript, &value) in izip!(subscripts, inputs) {
        let shape = cx.shape(value)?;
        let unnamed = shape.len().saturating_sub(labels(subscript, 0)?.len());
        let labels = labels(subscript, unnamed)?;
        ensure!(labels.len() == shape.len(), "'{subscript}' does not fit a tensor of shape {shape:?}");
        for (&label, dim) in izip!(&labels, shape.iter()).filter(|(label, _)| matches!(label, Label::Letter(_))) {
            // Constants sort first.
            sizes.entry(label).and_modify(|size| *size = dim.min(size).clone()).or_insert_with(|| dim.clone());
        }
        most_unnamed = most_unnamed.max(unnamed);
        terms.push(Term { value, labels });
    }
    for term in &mut terms {
        let own = cx.shape(term.value)?;
        let shape = izip!(&term.labels, own.iter()).map(|(label, dim)| sizes.get(label).unwrap_or(dim).clone());
        term.value = cx.with_shape(term.value, &shape.collect_vec())?;
    }

    ensure!(most_unnamed == 0 || right.contains("..."), "the result needs an ellipsis for {most_unnamed} axes");
    let output = labels(right, most_unnamed)?;
    let is_known = |label: &Label| terms.iter().any(|term| term.has(*label));
    ensure!(output.iter().all(is_known), "'{right}' has a letter that no input has");
    Ok((terms, output))
}

fn labels(subscript: &str, unnamed: usize) -> Result<Vec<Label>> {
    let (before, unnamed, after) = subscript.split_once("...").map_or((subscript, 0, ""), |(a, b)| (a, unnamed, b));
    ensure!(!before.contains('.') && !after.contains('.'), "'{subscript}' has a period outside its one ellipsis");
    let ellipsis = (0..unnamed).rev().map(Label::Unnamed);
    Ok(before.chars().map(Label::Letter).chain(ellipsis).chain(after.chars().map(Label::Letter)).collect())
}

/// Multiplies two terms, and sums over the labels that the output lacks. Both terms have all of those.
fn contract(cx: &Import, a: &Term, b: &Term, output: &[Label]) -> Result<Term> {
    // Weights go on the right. Failing that, the term with the result's last axis does, which saves a transpose.
    let claim_to_right = |term: &Term, other: &Term| {
        (cx.as_constant(term.value).is_some(), output.iter().rposition(|&label| term.has(label) && !other.has(label)))
    };
    let (left, right) = if claim_to_right(a, b) > claim_to_right(b, a) { (b, a) } else { (a, b) };
    let summed = left.labels.iter().copied().filter(|label| !output.contains(label)).collect_vec();
    if summed.is_empty() || output.iter().all(|&label| left.has(label) && right.has(label)) {
        return multiply_and_sum(cx, left, right, output, &summed);
    }

    let (mut batch, columns): (Vec<Label>, Vec<Label>) = output.iter().partition(|&&label| left.has(label));
    let row = batch.iter().rposition(|&label| !right.has(label)).map(|position| batch.remove(position));
    let left_groups = singly(&batch).chain([row.as_slice(), &summed]).collect_vec();
    let right_groups = singly(&batch).skip_while(|group| !right.has(group[0])).chain([&summed[..], &columns]);
    let product = cx.matmul(left.arranged(cx, &left_groups)?, right.arranged(cx, &right_groups.collect_vec())?)?;

    let labels = [&batch, row.as_slice(), &columns].concat();
    let leading = &cx.shape(product)?[..labels.len() - columns.len()];
    Ok(Term { value: cx.reshape(product, [leading, &right.sizes(cx, &columns)?].concat())?, labels })
}

/// For outer products and rows of dot products, where a matrix would have only one row or column.
fn multiply_and_sum(cx: &Import, a: &Term, b: &Term, output: &[Label], summed: &[Label]) -> Result<Term> {
    let labels = [output, summed].concat();
    let groups = singly(&labels).collect_vec();
    let value = widened(cx, [a.arranged(cx, &groups)?, b.arranged(cx, &groups)?], |[a, b]| {
        Ok(Term { value: cx.mul(a, b)?, labels: labels.clone() }.sum_all_but(cx, output)?.value)
    })?;
    Ok(Term { value, labels: output.to_vec() })
}

fn singly(labels: &[Label]) -> impl Iterator<Item = &[Label]> {
    labels.chunks(1)
}

impl Term {
    fn has(&self, label: Label) -> bool {
        self.labels.contains(&label)
    }

    /// The axes of those labels that the term has.
    fn axes(&self, labels: &[Label]) -> Vec<usize> {
        labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect()
    }

    fn sizes(&self, cx: &Import, labels: &[Label]) -> Result<Vec<Dim>> {
        let shape = cx.shape(self.value)?;
        Ok(self.axes(labels).into_iter().map(|axis| shape[axis].clone()).collect())
    }

    /// Takes the diagonal wherever a label repeats.
    fn diagonal(mut self, cx: &Import) -> Result<Self> {
        while let Some((first, second)) =
            (0..self.labels.len()).tuple_combinations().find(|&(i, j)| self.labels[i] == self.labels[j])
        {
            let adjacent = cx.move_axis(self.value, second, first + 1)?;
            let mut shape = cx.shape(adjacent)?.to_vec();
            let size = shape.remove(first);
            shape[first] = &size * &size;
            let positions = cx.mul(cx.iota(DType::I64, &size)?, cx.dim_scalar(DType::I64, &size + 1)?)?;
            self.value = cx.gather(cx.reshape(adjacent, shape)?, positions, first)?;
            self.labels.remove(second);
        }
        Ok(self)
    }

    fn sum_all_but(&self, cx: &Import, kept: &[Label]) -> Result<Self> {
        let (labels, summed): (Vec<Label>, Vec<Label>) = self.labels.iter().partition(|label| kept.contains(label));
        let axes = self.axes(&summed);
        Ok(Self { value: cx.squeeze(cx.reduce(Reduction::Sum, self.value, &axes)?, &axes)?, labels })
    }

    /// The tensor with one axis for each group of labels. A group that it lacks gets size 1.
    fn arranged(&self, cx: &Import, groups: &[&[Label]]) -> Result<Value> {
        let shape = cx.shape(self.value)?;
        let groups = groups.iter().map(|group| self.axes(group)).collect_vec();
        let size = |group: &Vec<usize>| group.iter().map(|&axis| &shape[axis]).product::<Dim>();
        let in_memory_order = (0..groups.len()).sorted_by_key(|&group| groups[group].first()).collect_vec();
        let is_ordered = |axes: Vec<usize>| axes.is_sorted();
        if is_ordered(groups.concat()) || !is_ordered(in_memory_order.iter().flat_map(|&i| groups[i].clone()).collect())
        {
            return cx.reshape(cx.transpose(self.value, groups.concat())?, groups.iter().map(size));
        }
        // Every group lies in one piece. Merging before the transpose, rather than after it, needs no copy.
        let merged = cx.reshape(self.value, in_memory_order.iter().map(|&group| size(&groups[group])))?;
        cx.transpose(merged, (0..groups.len()).sorted_by_key(|&axis| in_memory_order[axis]))
    }

    /// The tensor with the given labels. Where one repeats, the elements lie on a diagonal among zeros.
    fn spread(&self, cx: &Import, labels: &[Label]) -> Result<Value> {
        let first = |axis: usize| labels[..axis].iter().position(|&label| label == labels[axis]);
        let group = |axis: usize| if first(axis).is_some() { &[][..] } else { &labels[axis..=axis] };
        let mut value = self.arranged(cx, &(0..labels.len()).map(group).collect_vec())?;
        let shape = self.sizes(cx, labels)?;
        let positions = |axis: usize| {
            let column = [shape[axis].clone()].into_iter().chain(vec![Dim::ONE; labels.len() - axis - 1]);
            cx.reshape(cx.iota(DType::I64, &shape[axis])?, column)
        };
        for (original, repeat) in (0..labels.len()).filter_map(|axis| Some((first(axis)?, axis))) {
            value = cx.select(cx.equal(positions(original)?, positions(repeat)?)?, value, 0.0)?;
        }
        Ok(value)
    }
}
