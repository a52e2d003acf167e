//! Choosing the inputs' shapes, with a name for each size that stays open, and importing for them.

use crate::Options;
use crate::identifiers::is_identifier;
use itertools::{Itertools, izip};
use std::collections::HashMap;
use std::str::FromStr;
use tfuse::internal::input_position;
use tfuse_ir::{Function, Op};
use tfuse_tensor::{Error, Result, bail, element_count, ensure};
use tfuse_tf::{Endpoint, Extent, Graph, Port};

const MAX_TRIED_SIZE: i64 = 256;

/// `NAME=batch,28,28`. A size is a number, a name, or `?` for its usual name.
#[derive(Clone)]
pub struct InputShape {
    input: String,
    sizes: Vec<Size>,
}

#[derive(Clone)]
enum Size {
    Fixed(usize),
    Named(String),
    Open,
}

impl FromStr for InputShape {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((input, list)) = text.rsplit_once('=') else { bail!("expected an input and its sizes, as x=batch,3") };
        let size = |word: &str| match word.trim() {
            "?" | "-1" | "None" => Ok(Size::Open),
            name if is_identifier(name) => Ok(Size::Named(name.to_owned())),
            word => word.parse().map(Size::Fixed).map_err(|_| Error::invalid(format_args!("'{word}' is not a size"))),
        };
        let list = list.trim().trim_start_matches(['[', '(']).trim_end_matches([']', ')']);
        Ok(Self { input: input.trim().to_owned(), sizes: list.split_terminator(',').map(size).try_collect()? })
    }
}

impl Size {
    fn fixed(&self) -> Option<usize> {
        if let Self::Fixed(size) = self { Some(*size) } else { None }
    }
}

pub struct Imported {
    pub endpoint: Endpoint,
    /// The names of the open sizes, in the order in which the function's parameters first have them.
    pub sizes: Vec<String>,
    pub function: Function,
}

pub fn import(graph: &mut Graph, options: &Options) -> Result<Imported> {
    let Options { signature, feed, fetch, .. } = options;
    let key = graph.chosen_key(signature.as_deref(), fetch.as_deref())?;
    let mut endpoint = graph.exported_endpoint(key, feed.as_deref(), fetch.as_deref())?;
    let mut given = HashMap::new();
    for InputShape { input, sizes } in &options.shapes {
        let position = input_position(&endpoint.inputs, input).map_err(Error::invalid)?;
        let port = &mut endpoint.inputs[position];
        element_count(&sizes.iter().map(|size| size.fixed().unwrap_or(1)).collect_vec())?;
        port.shape = Some(sizes.iter().map(Size::fixed).collect());
        ensure!(given.insert(port.name.clone(), &sizes[..]).is_none(), "input '{input}' is given two shapes");
    }
    // Two keys of a signature may name one tensor, which can have only one value.
    let by_shape = endpoint.inputs.iter().sorted_by_key(|port| !given.contains_key(&port.name));
    let distinct = by_shape.unique_by(|port| port.source()).sorted_by_key(|port| &port.name);
    endpoint.inputs = distinct.cloned().collect();
    graph.restrict_to(std::slice::from_ref(&endpoint))?;
    graph.settle_ranks(&mut endpoint);

    let (endpoint, (sizes, function)) = endpoint.with_supported_inputs(|is_fed| {
        let mut fed = endpoint.clone();
        fed.inputs.retain(is_fed);
        import_sharing(graph, &fed, &given).map(|imported| (fed, imported))
    })?;
    for node in function.body.nodes.iter().map(|&id| &function[id]) {
        if let Op::Fail(failure) = &node.op {
            return Err(failure.error().at(&node.origin).at("every call would fail"));
        }
    }
    Ok(Imported { endpoint, sizes, function })
}

type Given<'a> = HashMap<String, &'a [Size]>;

/// Takes the open sizes at one axis of all inputs to be equal, as batches are, unless that makes the graph fail.
fn import_sharing(graph: &Graph, endpoint: &Endpoint, given: &Given) -> Result<(Vec<String>, Function)> {
    let usual = |axis| if axis == 0 { "batch".to_owned() } else { format!("dim{axis}") };
    let (mut sizes, extents) = named(endpoint, given, |_, axis| usual(axis))?;
    let mut function = graph.import(endpoint, &extents);
    if !function.as_ref().is_ok_and(|function| has_use(function, sizes.len())) {
        let (own_sizes, own_extents) = named(endpoint, given, |port, axis| format!("{}_dim{axis}", port.name))?;
        if own_extents != extents {
            (sizes, function) = (own_sizes, graph.import(endpoint, &own_extents));
        }
    }
    Ok((sizes, function?))
}

/// Whether some call that is not empty can pass the function's checks. One with `n` rows and `n + 1` splits cannot.
fn has_use(function: &Function, size_count: usize) -> bool {
    let ops = || function.body.nodes.iter().map(|&id| &function[id].op);
    let passes = |size| {
        // Other symbols are left without a value, and so are the checks on them.
        let symbols = vec![size; size_count];
        ops()
            .all(|op| !matches!(op, Op::Check(check) if check.margin.evaluate(&symbols).is_ok_and(|margin| margin < 0)))
    };
    !ops().any(|op| matches!(op, Op::Fail(_))) && (1..=MAX_TRIED_SIZE).any(passes)
}

type Extents = Vec<Option<Vec<Extent>>>;

fn named(endpoint: &Endpoint, given: &Given, name: impl Fn(&Port, usize) -> String) -> Result<(Vec<String>, Extents)> {
    let (mut names, mut extents) = (Vec::new(), Vec::new());
    for port in &endpoint.inputs {
        let Some(shape) = &port.shape else {
            bail!("input '{0}' has no known rank: give its shape, as in --shape '{0}=batch,3'", port.name);
        };
        let extent = |(axis, size): (usize, &Option<usize>)| {
            let name = match (size, given.get(&port.name).map(|sizes| &sizes[axis])) {
                (Some(size), _) => return Extent::Fixed(*size),
                (None, Some(Size::Named(name))) => name.clone(),
                (None, _) => name(port, axis),
            };
            let class = names.iter().position(|known| *known == name).unwrap_or(names.len());
            names.extend((class == names.len()).then_some(name));
            Extent::Shared(class as u32)
        };
        extents.push(Some(izip!(0.., shape).map(extent).collect()));
    }
    Ok((names, extents))
}
