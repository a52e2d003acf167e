//! What would change in each layer.

use super::carried::exactly;
use super::layers::{Role, Site, Survey, Use};
use super::running::{Loaded, run};
use anyhow::Result;
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use tfuse_quant::{Affine, Method, Observed, Samples, Weights};
use tfuse_tensor::{DType, Tensor};

/// Fewer weights than this take less room than the nodes that would decode them.
const LEAST_WEIGHTS: usize = 128;

/// A layer with fewer channels in its input, such as an image's first, is no faster on integers.
const LEAST_DEPTH: usize = 8;

/// Shorter rows of a table would give over a ninth of its size to their scales, so its columns have those.
const LEAST_ROW: usize = 32;

type Grids = FxHashMap<String, Affine>;

/// Some weights, with all the ops that use them alike.
pub struct Layer {
    pub uses: Vec<Use>,
    pub shape: Vec<usize>,
    /// Or why they stay as they are.
    pub weights: Result<Weights, &'static str>,
    /// Added to the codes of weights that came with an uneven range.
    pub offsets: Option<Tensor>,
    /// For each use.
    pub inputs: Vec<Input>,
    /// A use whose result can be watched while the data runs.
    pub watched: Option<usize>,
}

#[derive(Clone)]
pub enum Input {
    Float,
    /// The model rounds it already.
    Carried,
    /// The sites all read one tensor. The first leads to the layer.
    Rounded(Vec<Site>, Affine),
}

/// With `samples`, the layers that they reach get int8 inputs too.
pub fn layers(survey: &Survey, model: &Loaded, samples: Option<(&Samples, Method)>) -> Result<Vec<Layer>> {
    let uses = survey.uses()?;
    let values = model.constants(&uses.iter().map(|it| survey.tensor(it.weights)).collect_vec())?;
    let is_reached = model.reached(&survey.links);
    // Calls that were inlined, and unrolled loops, read the same weights through different nodes.
    let (mut groups, mut known) = (Vec::<(&Tensor, Vec<usize>, Vec<Use>)>::new(), FxHashMap::default());
    for (one, floats) in izip!(uses, &values).filter(|(_, it)| it.dtype() == DType::F32 && it.rank() > 1) {
        let channels = channel_axes(&one.role, floats.shape());
        let group = *known.entry((floats.bytes()?, floats.shape(), channels.clone())).or_insert(groups.len());
        groups.resize_with(groups.len().max(group + 1), || (floats, channels.clone(), Vec::new()));
        groups[group].2.push(one);
    }
    let sites = |one: &Use, shape: &[usize]| {
        Some(survey.input_sites(Site { node: one.position?, input: integer_input(&one.role, shape)? }))
    };
    let wanted = groups.iter().flat_map(|(floats, _, uses)| uses.iter().filter_map(|it| sites(it, floats.shape())));
    let grids =
        samples.map(|(samples, method)| grids(survey, model, wanted.map(|it| it[0]).collect(), samples, method));
    let grids = grids.transpose()?.unwrap_or_default();

    let layer = |(floats, channels, uses): (&Tensor, Vec<usize>, Vec<Use>)| {
        let input = |one: &Use| {
            let has_input = matches!(one.role, Role::Product { input: Some(_), .. } | Role::Depthwise);
            let own = one.position.filter(|_| has_input).map(|node| Site { node, input: 0 });
            if own.is_some_and(|site| survey.rounding_before(site).is_some()) {
                return Input::Carried;
            }
            let rounded = sites(one, floats.shape()).and_then(|it| Some((*grids.get(&survey.tensor(it[0]))?, it)));
            rounded.map_or(Input::Float, |(grid, sites)| Input::Rounded(sites, grid))
        };
        let inputs = uses.iter().map(input).collect_vec();
        let pair_axis = izip!(&uses, &inputs).find_map(|(one, input)| match (&one.role, input) {
            (Role::Product { depth, .. }, Input::Carried | Input::Rounded(..)) => floats.rank().checked_sub(depth + 1),
            _ => None,
        });
        let rounding = survey.rounding_before(uses[0].weights).filter(|&it| survey.nodes[it].op.starts_with("Fake"));
        let quantised = match rounding {
            _ if floats.len() < LEAST_WEIGHTS => Err("too small to gain"),
            Some(node) => exactly(floats, &survey.steps_of(node, model)?).ok_or("its own range needs over 8 bits"),
            None => {
                Weights::paired(floats, &channels, pair_axis).map(|it| (it, None)).or(Err("a weight is not finite"))
            }
        };
        let offsets = quantised.as_ref().ok().and_then(|(_, offsets)| offsets.clone());
        let watched = uses.iter().position(|it| it.position == Some(it.weights.node) && is_reached[it.weights.node]);
        Ok(Layer { watched, uses, shape: floats.shape().to_vec(), weights: quantised.map(|it| it.0), offsets, inputs })
    };
    groups.into_iter().map(layer).collect()
}

fn channel_axes(role: &Role, shape: &[usize]) -> Vec<usize> {
    let from_last =
        |axes: &[usize]| axes.iter().filter_map(|axis| shape.len().checked_sub(axis + 1)).sorted().collect();
    match role {
        Role::Product { channels, .. } => from_last(channels),
        Role::Depthwise => from_last(&[0, 1]),
        Role::Table if shape[1..].iter().product::<usize>() < LEAST_ROW => (1..shape.len()).collect(),
        Role::Table => vec![0],
    }
}

/// The input that should be int8.
fn integer_input(role: &Role, shape: &[usize]) -> Option<usize> {
    match role {
        Role::Product { depth, input, .. } => input.filter(|_| shape.iter().rev().nth(*depth) >= Some(&LEAST_DEPTH)),
        Role::Depthwise => Some(0),
        Role::Table => None,
    }
}

impl Survey<'_> {
    /// Where to round a layer's input: as early as serves only the layer, so that what computes it can do that too.
    /// A shortcut around the layer from a ReLU takes the same codes, and the floats are then never stored.
    fn input_sites(&self, own: Site) -> Vec<Site> {
        let serves_one = |site: &Site| self.readers[site.node].len() == 1 && self.nodes[site.node].op != "MaxPool";
        let first = self.moves_before(own).skip(1).take_while(serves_one).last().unwrap_or(own);
        let relu = self.source(first).filter(|&node| self.nodes[node].op.starts_with("Relu"));
        let others = relu.iter().flat_map(|&node| &self.readers[node]).map(|&(node, input)| Site { node, input });
        let is_sum =
            |site: &Site| matches!(&*self.nodes[site.node].op, "Add" | "AddV2") && self.source(*site).is_some();
        [first].into_iter().chain(others.filter(is_sum)).collect()
    }
}

/// The grid for each site's tensor, if a signature that the samples fit computes it.
fn grids(survey: &Survey, model: &Loaded, mut sites: Vec<Site>, samples: &Samples, method: Method) -> Result<Grids> {
    let mut grids = Grids::default();
    for (signature, is_chosen) in [(model.clone(), true)].into_iter().chain(model.alike().map(|it| (it, false))) {
        let is_reached = signature.reached(&survey.links);
        let tensors = sites.extract_if(.., |site| is_reached[site.node]).map(|site| survey.tensor(site));
        let tensors = tensors.unique().collect_vec();
        let observe = || {
            let mut observed = tensors.iter().map(|_| Observed::default()).collect_vec();
            for values in run(&signature.fetching(&tensors)?, samples) {
                izip!(&mut observed, values?)
                    .try_for_each(|(observed, it)| it.as_slice().map(|it| observed.add(it)))?;
            }
            anyhow::Ok(observed)
        };
        match (!tensors.is_empty()).then(observe) {
            Some(Ok(all)) => grids.extend(izip!(tensors, all).filter_map(|(name, it)| Some((name, it.grid(method)?)))),
            Some(Err(error)) if is_chosen => return Err(error),
            _ => {}
        }
    }
    Ok(grids)
}
