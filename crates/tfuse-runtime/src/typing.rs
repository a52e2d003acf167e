//! Holds tensors to their declared types, on which the sizes that kernels are given rest.

use crate::{Definition, Extent};
use tfuse_tensor::{DType, Error, Result, ensure};

/// Gives the definitions' symbols their values, and checks all else. `role` says in errors what the tensors are.
pub(crate) fn conform<'a>(
    role: &str,
    definitions: &[Definition],
    tensors: impl ExactSizeIterator<Item = (DType, &'a [usize])> + Clone,
    symbols: &mut [i64],
) -> Result<()> {
    ensure!(tensors.len() == definitions.len(), "expected {} {role}s, not {}", definitions.len(), tensors.len());
    for (definition, (_, shape)) in definitions.iter().zip(tensors.clone()) {
        for (extent, &size) in definition.shape.as_deref().unwrap_or_default().iter().zip(shape) {
            if let Extent::Defines(symbol) = extent {
                symbols[*symbol] = size as i64;
            }
        }
    }
    for (position, (definition, (dtype, shape))) in definitions.iter().zip(tensors).enumerate() {
        let admits = |(extent, &size): (&Extent, &usize)| match extent {
            Extent::Defines(_) => true,
            Extent::Equals(dim) => dim.evaluate(symbols).is_ok_and(|declared| declared == size as i64),
        };
        let fits = |extents: &Vec<Extent>| extents.len() == shape.len() && extents.iter().zip(shape).all(admits);
        if dtype != definition.dtype || !definition.shape.as_ref().is_none_or(fits) {
            let declared = describe(definition, symbols);
            return Err(Error::invalid(format_args!("{role} {position} is {dtype}{shape:?}, not {declared}")));
        }
    }
    Ok(())
}

#[cold]
fn describe(definition: &Definition, symbols: &[i64]) -> String {
    let size = |extent: &Extent| match extent {
        Extent::Defines(_) => "?".to_owned(),
        Extent::Equals(dim) => dim.evaluate(symbols).map_or_else(|_| dim.to_string(), |size| size.to_string()),
    };
    match &definition.shape {
        Some(extents) => format!("{}[{}]", definition.dtype, extents.iter().map(size).collect::<Vec<_>>().join(", ")),
        None => definition.dtype.to_string(),
    }
}
