//! Gathering the features that a node asks for into one op, and its results into the node's order.

use crate::ops::array::with_rank;
use crate::ops::prelude::*;
use itertools::{Itertools, izip};
use tfuse_host::parsing::{Feature, Filler, Layout, ParseExamples, Schema};
use tfuse_ir::Literal;
use tfuse_tensor::{Bytes, Dim};

/// Features with one kind of layout. TensorFlow lists the first results of them all, then the second, and so on.
pub type Group = Vec<Feature>;

pub struct Parser<'c, 'a> {
    cx: &'c Import<'a>,
    inputs: Vec<Value>,
    is_batch: bool,
}

impl<'c, 'a> Parser<'c, 'a> {
    pub fn new(cx: &'c Import<'a>, serialized: Value, names: Option<Value>, is_batch: bool) -> Result<Self> {
        let serialized = with_rank(cx, serialized, usize::from(is_batch))?;
        let names = names.map_or_else(|| cx.literal(Tensor::vector(Vec::<Bytes>::new())), Ok)?;
        Ok(Self { cx, inputs: vec![serialized, names], is_batch })
    }

    /// `types` names the attribute with a dtype for each key.
    fn group(&self, keys: Vec<Bytes>, types: &'a str, layouts: Vec<Layout>) -> Result<Group> {
        let dtypes: Vec<DType> = self.cx.attr(types)?;
        let counts = [keys.len(), dtypes.len(), layouts.len()];
        ensure!(counts.iter().all_equal(), "the keys, '{types}' and the shapes have different lengths: {counts:?}");
        Ok(izip!(keys, dtypes, layouts)
            .map(|(key, dtype, layout)| Feature { key: key.into(), dtype, layout })
            .collect())
    }

    pub fn sparse(&self, keys: Vec<Bytes>, types: &'a str) -> Result<Group> {
        let layouts = vec![Layout::Sparse; keys.len()];
        self.group(keys, types, layouts)
    }

    pub fn ragged(&self, keys: Vec<Bytes>, types: &'a str, split_types: &'a str) -> Result<Group> {
        let splits: Vec<DType> = self.cx.attr(split_types)?;
        self.group(keys, types, splits.into_iter().map(|splits| Layout::Ragged { splits }).collect())
    }

    pub fn dense(&mut self, keys: Vec<Bytes>, types: &'a str, shapes: &'a str, defaults: &[Value]) -> Result<Group> {
        let shapes: Vec<DeclaredShape> = self.cx.attr(shapes)?;
        ensure!(shapes.len() == defaults.len(), "there are {} shapes for {} defaults", shapes.len(), defaults.len());
        let layouts = shapes.iter().zip(defaults).map(|(shape, &default)| {
            let filler = self.cx.as_constant(default).map(Literal).map(Filler::Constant).unwrap_or_else(|| {
                self.inputs.push(default);
                Filler::Input(self.inputs.len() - 1)
            });
            Ok(match shape.as_deref() {
                Some([None, rest @ ..]) => Layout::Padded { shape: known_sizes(Some(rest))?, padding: filler },
                shape => Layout::Dense { shape: known_sizes(shape)?, default: filler },
            })
        });
        let layouts = layouts.collect::<Result<_>>()?;
        self.group(keys, types, layouts)
    }

    /// The dense features of a SequenceExample's context, which cannot vary in length.
    pub fn context(&mut self, keys: Vec<Bytes>, defaults: &[Value]) -> Result<Group> {
        let group = self.dense(keys, "Tcontext_dense", "context_dense_shapes", defaults)?;
        let is_fixed = group.iter().all(|feature| matches!(feature.layout, Layout::Dense { .. }));
        ensure!(is_fixed, "the shape of a dense context feature must be fully known");
        Ok(group)
    }

    /// Dense feature lists. `may_be_missing` has a flag for each.
    pub fn steps(&self, keys: Vec<Bytes>, may_be_missing: &[bool]) -> Result<Group> {
        let shapes: Vec<DeclaredShape> = self.cx.attr("feature_list_dense_shapes")?;
        ensure!(shapes.len() == may_be_missing.len(), "each dense feature list needs a shape and a flag");
        let layouts = shapes.iter().zip(may_be_missing).map(|(shape, &may_be_missing)| {
            Ok(Layout::Steps { shape: known_sizes(shape.as_deref())?, is_required: !may_be_missing })
        });
        self.group(keys, "feature_list_dense_types", layouts.collect::<Result<_>>()?)
    }

    /// `lists` is `None` for Examples.
    pub fn finish(self, features: &[Group], lists: Option<&[Group]>) -> Result<Vec<Value>> {
        let cx = self.cx;
        let batch = self.is_batch.then(|| cx.shape(self.inputs[0])).transpose()?.map(|shape| shape[0].clone());
        let lists_of = |groups: &[Group], is_list| -> Vec<Vec<Vec<Type>>> {
            let types = |feature| result_types(cx, feature, is_list, batch.as_ref());
            groups.iter().map(|group| group.iter().map(types).collect()).collect()
        };
        let types = [lists_of(features, false), lists_of(lists.unwrap_or_default(), true)].concat();
        let schema = |groups: &[Group]| Schema::try_from(groups.concat());
        let feature_lists = lists.map(schema).transpose()?;
        let op = ParseExamples { features: schema(features)?, feature_lists, is_batch: self.is_batch };
        let results = cx.host_multi(op, &self.inputs, types.concat().concat())?;

        let (mut results, mut outputs) = (&results[..], Vec::new());
        for (group, types) in features.iter().chain(lists.unwrap_or_default()).zip(types) {
            let Some(feature) = group.first() else { continue };
            let (own, count) = (results, types[0].len());
            results = &results[group.len() * count..];
            for (part, position) in (0..count).cartesian_product(0..group.len()) {
                let result = own[position * count + part];
                let is_extent = matches!(feature.layout, Layout::Sparse) && part == count - 1;
                outputs.push(if is_extent { dense_shape(cx, result)? } else { result });
            }
        }
        Ok(outputs)
    }
}

fn dense_shape(cx: &Import, extent: Value) -> Result<Value> {
    let dims = cx.shape(extent)?;
    cx.dims_vector(DType::I64, &dims[..dims.len() - 1])
}

fn known_sizes(shape: Option<&[Option<usize>]>) -> Result<Vec<usize>> {
    match shape.and_then(|shape| shape.iter().copied().collect()) {
        Some(sizes) => Ok(sizes),
        None => bail!("the shape of a dense feature has an unknown rank, or an unknown size where none may be"),
    }
}

fn result_types(cx: &Import, feature: &Feature, is_list: bool, batch: Option<&Dim>) -> Vec<Type> {
    let batched = |dtype, unknown: usize, known: &[usize]| {
        let dims = batch.cloned().into_iter().chain(cx.fresh_shape(unknown));
        Type::new(dtype, dims.chain(known.iter().map(|&size| size.into())))
    };
    match &feature.layout {
        Layout::Dense { shape, .. } => vec![batched(feature.dtype, 0, shape)],
        Layout::Padded { shape, .. } => vec![batched(feature.dtype, 1, shape)],
        Layout::Steps { shape, .. } => vec![batched(feature.dtype, 1, shape), batched(DType::I64, 0, &[])],
        Layout::Sparse => {
            let (count, inner_rank) = (cx.fresh_dim(), 1 + usize::from(is_list));
            let indices = Type::new(DType::I64, [count.clone(), (usize::from(batch.is_some()) + inner_rank).into()]);
            vec![indices, Type::new(feature.dtype, [count]), batched(DType::I64, inner_rank, &[0])]
        }
        &Layout::Ragged { splits } => {
            let outer = batch.cloned().unwrap_or(Dim::from(1usize)) + 1;
            let inner = is_list.then(|| Type::new(splits, cx.fresh_shape(1)));
            [Type::new(feature.dtype, cx.fresh_shape(1)), Type::new(splits, [outer])].into_iter().chain(inner).collect()
        }
    }
}
