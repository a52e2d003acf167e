//! A function's inputs and outputs, in terms of the sizes that a call chooses.

use itertools::{Itertools, izip};
use tfuse_image::{Interface, Port};
use tfuse_ir::{Function, Value};
use tfuse_tensor::{DType, Dim, Result, Symbol, unsupported};
use tfuse_tf::Endpoint;

pub fn describe(endpoint: &Endpoint, sizes: Vec<String>, function: &Function) -> Result<Interface> {
    let input_dims = function.body.params.iter().flat_map(|&param| function.ty(param).all_dims());
    let symbols = input_dims.filter_map(Dim::as_symbol).unique().collect_vec();
    let size_of = |symbol| symbols.iter().position(|known| *known == symbol);
    let renumbered = |symbol| Symbol { index: size_of(symbol).unwrap_or_default() as u32, signed: false }.into();
    let foreseen = |dim: &Dim| (!dim.mentions(|symbol| size_of(symbol).is_none())).then(|| dim.substitute(&renumbered));
    let port = |(port, &value): (&tfuse_tf::Port, &Value)| {
        let (name, ty) = (port.name.clone(), function.ty(value));
        if matches!(ty.dtype, DType::Resource | DType::Variant) {
            unsupported!("'{name}' is a {} tensor, which cannot be an input or an output", ty.dtype);
        }
        let Some(shape) = &ty.shape else {
            unsupported!("the rank of output '{name}', from '{}', is known only at run time", port.tensor);
        };
        Ok(Port { name, dtype: ty.dtype, shape: shape.iter().map(foreseen).collect() })
    };
    let inputs = izip!(&endpoint.inputs, &function.body.params).map(port).try_collect()?;
    Ok(Interface { sizes, inputs, outputs: izip!(&endpoint.outputs, &function.body.results).map(port).try_collect()? })
}
