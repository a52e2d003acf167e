//! Finding activations' ranges, by running the function that a program came from.

use super::plan::{Grids, candidates};
use crate::graph::Program;
use itertools::{Itertools, izip};
use tfuse::internal::{Callable, unwrap};
use tfuse_ir::Function;
use tfuse_quant::{Call, Method, Observed, Samples};
use tfuse_tensor::{Error, Result, bail};
use tfuse_tf::{Endpoint, Fallback, Port};

pub fn observe(
    mut function: Function,
    endpoint: &Endpoint,
    program: &Program,
    samples: &Samples,
    method: Method,
) -> Result<Grids> {
    let sources = candidates(program).unique().filter_map(|id| Some((id, program.tensors[id].source?)));
    let (ids, values): (Vec<_>, Vec<_>) = sources.unzip();
    function.body.results = values;
    function.prune();
    let callable = Callable::new(function).map_err(Error::invalid)?;
    let mut observed = ids.iter().map(|_| Observed::default()).collect_vec();
    for call in samples.calls() {
        let inputs: Vec<_> = endpoint.inputs.iter().map(|port| argument(call, port)).try_collect()?;
        let results = callable.run(&inputs).map_err(|error| Error::invalid(error).at("the calibration data"))?;
        izip!(&mut observed, results)
            .try_for_each(|(observed, result)| result.as_slice().map(|it| observed.add(it)))?;
    }
    Ok(izip!(ids, observed).filter_map(|(id, observed)| Some((id, observed.grid(method)?))).collect())
}

fn argument(call: &Call, port: &Port) -> Result<tfuse_tensor::Tensor> {
    match (call.iter().find(|(name, _)| *name == port.name), &port.fallback) {
        (Some((_, tensor)), _) => Ok(unwrap(tensor.clone())),
        (None, Some(Fallback::Value(default))) => Ok(default.clone()),
        (None, _) => bail!("the calibration data has nothing for the input '{}'", port.name),
    }
}
