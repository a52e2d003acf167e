//! Splitting strings into tokens.

use super::{is_space, scalar_string, trim_start};
use crate::arguments;
use crate::parsing::sparse_indices;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use tfuse_eval::Meter;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, DType, Result, Tensor, ensure};

/// `(strings, separator) -> (indices, tokens, dense_shape)`.
#[derive(Debug, Serialize, Deserialize)]
pub enum SplitStrings {
    /// At any of the separator's bytes; with none, into single bytes.
    AtBytes { skip_empty: bool },
    /// At the whole separator; with none, at runs of white space. It splits at most `limit` times.
    AtString { limit: usize },
}

impl SplitStrings {
    fn split(&self, mut rest: &[u8], finder: &Finder, emit: &mut impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let separator = finder.needle();
        match *self {
            Self::AtBytes { .. } if separator.is_empty() || rest.is_empty() => rest.chunks(1).try_for_each(emit),
            Self::AtBytes { skip_empty } => {
                let tokens = rest.split(|byte| separator.contains(byte));
                tokens.filter(|token| !(skip_empty && token.is_empty())).try_for_each(emit)
            }
            Self::AtString { limit: 0 } => emit(rest),
            Self::AtString { limit } if separator.is_empty() => {
                rest = trim_start(rest);
                for _ in 0..limit {
                    if rest.is_empty() {
                        return Ok(());
                    }
                    let length = rest.iter().position(|&byte| is_space(byte)).unwrap_or(rest.len());
                    emit(&rest[..length])?;
                    rest = trim_start(&rest[length..]);
                }
                emit(rest)
            }
            Self::AtString { limit } => {
                let mut start = 0;
                for end in finder.find_iter(rest).take(limit) {
                    emit(&rest[start..end])?;
                    start = end + separator.len();
                }
                emit(&rest[start..])
            }
        }
    }
}

#[tfuse_ir::tagged]
impl HostOp for SplitStrings {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [strings, separator] = arguments(inputs)?;
        ensure!(strings.rank() == 1, "the strings must be a vector, not of shape {:?}", strings.shape());
        let finder = Finder::new(scalar_string(&separator, "the separator")?);
        let (mut tokens, mut splits, mut meter) = (Vec::new(), vec![0], Meter::new(budget));
        for string in strings.as_slice::<Bytes>()? {
            meter.spend(string.len() + 1)?;
            self.split(string, &finder, &mut |token| {
                if tokens.len() == tokens.capacity() {
                    budget.admit_tensor(DType::String, &[tokens.len()])?;
                }
                tokens.push(string.slice_ref(token));
                Ok(())
            })?;
            splits.push(tokens.len());
        }
        let (indices, width) = sparse_indices(&splits, budget)?;
        Ok(vec![indices, Tensor::vector(tokens), Tensor::vector(vec![strings.len() as i64, width as i64])])
    }
}
