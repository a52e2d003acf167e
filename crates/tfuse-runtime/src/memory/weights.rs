//! Memory for packed weights.

use super::{Pages, aligned_total};
use crate::ALIGNMENT;
use tfuse_tensor::{Bytes, DType, Result, Tensor};

/// Zeroed, aligned buffers that lie side by side, so that small ones share huge pages too.
pub struct WeightBuffers {
    pages: Pages,
    sizes: Vec<usize>,
}

impl WeightBuffers {
    pub fn new(sizes: Vec<usize>) -> Result<Self> {
        Ok(Self { pages: Pages::new(aligned_total(sizes.iter().copied())?)?, sizes })
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut [u8]> + Send {
        let mut rest = self.pages.as_mut();
        self.sizes.iter().map(move |&size| {
            let buffer;
            (buffer, rest) = std::mem::take(&mut rest).split_at_mut(size.next_multiple_of(ALIGNMENT));
            &mut buffer[..size]
        })
    }

    /// Each buffer as a vector of bytes, with no copy.
    pub fn freeze(self) -> Result<Vec<Tensor>> {
        let mut rest = Bytes::from_owner(self.pages);
        let tensor = |size: usize| {
            Tensor::from_shared(DType::U8, &[size], rest.split_to(size.next_multiple_of(ALIGNMENT)).slice(..size))
        };
        self.sizes.into_iter().map(tensor).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_are_aligned_and_keep_what_was_written() {
        let sizes = [5, 3 << 20, 0, 64];
        let mut buffers = WeightBuffers::new(sizes.to_vec()).unwrap();
        buffers.iter_mut().zip(1..).for_each(|(buffer, mark)| buffer.iter_mut().take(3).for_each(|byte| *byte = mark));
        for ((tensor, size), mark) in buffers.freeze().unwrap().iter().zip(sizes).zip(1..) {
            let bytes = tensor.bytes().unwrap();
            assert_eq!(bytes.len(), size);
            assert!(size == 0 || bytes.as_ptr().addr() % ALIGNMENT == 0 && bytes[..5] == [mark, mark, mark, 0, 0]);
        }
    }

    #[test]
    fn impossible_sizes_are_errors() {
        assert!(WeightBuffers::new(vec![usize::MAX, 1]).is_err());
        assert!(WeightBuffers::new(vec![1 << 60]).is_err());
    }
}
