//! The caller's side of inputs and outputs. The header's two structs are nothing but words, and are read as such.

use crate::failure::{Failure, Outcome, Status};
use std::ops::Range;
use std::{ptr, slice};
use tfuse_image::{Interface, Port};
use tfuse_runtime::Region;
use tfuse_tensor::{Bytes, DType, Result, Shape, Tensor, TensorView, dispatch, element_count};

/// The header's `TFUSE_UNKNOWN_SIZE`.
const UNKNOWN: usize = usize::MAX;

/// The header's `tfuse_string`.
#[repr(C)]
struct Text {
    data: *const u8,
    size: usize,
}

/// One array of the caller's.
pub struct Array<'a> {
    pub port: &'a Port,
    role: &'static str,
    address: usize,
    count: usize,
}

impl Array<'_> {
    #[cold]
    fn fault(&self, status: Status, cause: impl std::fmt::Display) -> Failure {
        status.because(format_args!("{} '{}' {cause}", self.role, self.port.name))
    }

    /// The addresses that it covers, if a pointer to such an array can have this value.
    #[inline]
    pub fn span(&self) -> Outcome<Range<usize>> {
        let (size, alignment) = match self.port.dtype {
            DType::String => (size_of::<Text>(), align_of::<Text>()),
            dtype => (dtype.size(), dtype.size() >> u32::from(dtype.is_complex())),
        };
        let end = self.count.checked_mul(size).and_then(|bytes| self.address.checked_add(bytes));
        match end.filter(|&end| isize::try_from(end - self.address).is_ok()) {
            _ if self.count == 0 => Ok(0..0),
            _ if self.address == 0 => Err(self.fault(Status::InvalidArgument, "is a null pointer")),
            _ if self.address & (alignment - 1) != 0 => {
                Err(self.fault(Status::InvalidArgument, format_args!("is not aligned to {alignment} bytes")))
            }
            None => Err(self.fault(Status::InvalidArgument, format_args!("cannot have {} elements", self.count))),
            Some(end) => Ok(self.address..end),
        }
    }

    /// # Safety
    /// It has passed [`Self::span`], and is an array of `T`.
    unsafe fn elements<'c, T>(&self) -> &'c [T] {
        let start = if self.count == 0 { ptr::dangling() } else { ptr::with_exposed_provenance(self.address) };
        // SAFETY: this function's own contract.
        unsafe { slice::from_raw_parts(start, self.count) }
    }
}

pub struct Input<'a> {
    pub array: Array<'a>,
    pub shape: Shape,
}

/// The sizes that the caller chose, and the address of each input.
///
/// # Safety
/// `words` is null or the model's struct of inputs, which does not change during the call.
pub unsafe fn split_inputs(interface: &Interface, words: *const i64) -> Outcome<(&[i64], &[i64])> {
    let words = match interface.sizes.len() + interface.inputs.len() {
        0 => &[],
        _ if words.is_null() => return Err(Status::InvalidArgument.because("the inputs are a null pointer")),
        // SAFETY: the struct has a word for each size, and then one for each input.
        count => unsafe { slice::from_raw_parts(words, count) },
    };
    let (sizes, addresses) = words.split_at(interface.sizes.len());
    match interface.sizes.iter().zip(sizes).find(|(_, size)| **size < 0) {
        Some((name, &size)) => {
            Err(Status::InvalidArgument.because(format_args!("the size '{name}' cannot be {}", size as u64)))
        }
        None => Ok((sizes, addresses)),
    }
}

impl<'a> Input<'a> {
    #[inline]
    pub fn new(port: &'a Port, address: i64, sizes: &[i64]) -> Outcome<Self> {
        let mut shape = Shape::from_elem(0, port.shape.len());
        let at_input = |error| Status::InvalidArgument.because(format_args!("input '{}': {error}", port.name));
        let count = evaluate(port, sizes, &mut shape).map_err(at_input)?;
        Ok(Self { array: Array { port, role: "input", address: address as usize, count }, shape })
    }

    /// # Safety
    /// Its array has passed [`Array::span`], and neither changes nor ends while the view lasts.
    #[inline]
    pub unsafe fn view(&self) -> Outcome<TensorView<'a>> {
        let Self { array, shape } = self;
        let tensor = match array.port.dtype {
            // SAFETY: this function's own contract. A byte that is neither 0 nor 1 must not be read as a `bool`.
            DType::Bool => Tensor::from_bytes(DType::Bool, shape, unsafe { array.elements() }),
            DType::String => {
                let copy = |(index, text): (usize, &Text)| match text {
                    Text { size: 0, .. } => Ok(Bytes::new()),
                    Text { data, size } if data.is_null() || isize::try_from(*size).is_err() => {
                        Err(array.fault(Status::InvalidArgument, format_args!("has no string at index {index}")))
                    }
                    // SAFETY: the header asks for that many bytes there.
                    Text { data, size } => Ok(Bytes::copy_from_slice(unsafe { slice::from_raw_parts(*data, *size) })),
                };
                // SAFETY: this function's own contract.
                let texts = unsafe { array.elements() };
                Tensor::new(shape, texts.iter().enumerate().map(copy).collect::<Outcome<_>>()?)
            }
            dtype => {
                let borrow = || {
                    dispatch!(numbers, dtype, T => {
                        // SAFETY: this function's own contract. Any bytes are valid numbers.
                        TensorView::borrowed(shape, unsafe { array.elements::<T>() })
                    })
                };
                return Ok(borrow()?);
            }
        };
        Ok(TensorView::Owned(tensor?))
    }
}

/// Writes a port's shape, and gives its number of elements.
#[inline]
fn evaluate(port: &Port, sizes: &[i64], shape: &mut [usize]) -> Result<usize> {
    let mut count = 1usize;
    for (size, dim) in shape.iter_mut().zip(&port.shape) {
        *size = dim.as_ref().map_or(Ok(UNKNOWN), |dim| dim.evaluate_size(sizes))?;
        count = count.saturating_mul(*size);
    }
    if (1..=u32::MAX as usize).contains(&count) {
        return Ok(count);
    }
    if shape.contains(&UNKNOWN) { Ok(UNKNOWN) } else { element_count(shape) }
}

pub struct Output<'a> {
    /// As many elements as may be written.
    pub array: Array<'a>,
    /// The count and then the shape, for the caller to read.
    report: &'a mut [usize],
}

impl<'a> Output<'a> {
    /// The outputs, with their shapes reported as far as the sizes decide them.
    ///
    /// # Safety
    /// `words` is the model's struct of outputs, which nothing else uses during the call.
    pub unsafe fn all(interface: &'a Interface, words: *mut usize, sizes: &[i64]) -> impl Iterator<Item = Self> {
        let mut done = 0;
        interface.outputs.iter().map(move |port| {
            let length = 3 + port.shape.len();
            // SAFETY: each output has a pointer, a capacity, a count and a shape, and the next follows.
            let own = unsafe { slice::from_raw_parts_mut(words.add(done), length) };
            done += length;
            let ([address, capacity], report) = own.split_first_chunk_mut().expect("there are three words or more");
            match evaluate(port, sizes, &mut report[1..]) {
                Ok(count) => report[0] = count,
                // Sizes that make no sense are for the model to refuse, since it can tell at which node.
                Err(_) => report.fill(UNKNOWN),
            }
            Self { array: Array { port, role: "output", address: *address, count: report[0].min(*capacity) }, report }
        })
    }

    /// Reports what the data decided.
    pub fn complete_shape(&mut self, result: &Tensor) {
        if self.report[0] == UNKNOWN {
            self.report[0] = result.len();
            self.report[1..].copy_from_slice(result.shape());
        }
    }

    /// Fails if the reported count is known not to fit.
    #[inline]
    pub fn check_capacity(&self) -> Outcome<()> {
        let (needed, room) = (self.report[0], self.array.count);
        if needed == UNKNOWN || needed <= room {
            return Ok(());
        }
        Err(self.array.fault(Status::ShortOutput, format_args!("has {needed} elements, but room for {room}")))
    }

    /// Where kernels may write it.
    ///
    /// # Safety
    /// Its array has passed [`Array::span`], and is the call's alone.
    pub unsafe fn region(&self) -> Option<Region> {
        let Array { port, address, count, .. } = self.array;
        let bytes = count * port.dtype.size();
        // SAFETY: this function's own contract.
        (bytes > 0).then(|| unsafe { Region::new(ptr::with_exposed_provenance_mut(address), bytes) })
    }

    /// Strings are not copied, but point into the tensor.
    ///
    /// # Safety
    /// As for [`Self::region`].
    pub unsafe fn write(&self, tensor: &Tensor) -> Result<()> {
        assert!(tensor.len() <= self.array.count && tensor.dtype() == self.array.port.dtype);
        let start = ptr::with_exposed_provenance_mut::<u8>(self.array.address);
        if tensor.dtype() == DType::String {
            for (index, text) in tensor.as_slice::<Bytes>()?.iter().enumerate() {
                // SAFETY: this function's own contract.
                unsafe { start.cast::<Text>().add(index).write(Text { data: text.as_ptr(), size: text.len() }) };
            }
            return Ok(());
        }
        let bytes = tensor.bytes()?;
        if !bytes.is_empty() && bytes.as_ptr() != start {
            // SAFETY: this function's own contract. A tensor that lies in this array starts where it does.
            unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), start, bytes.len()) };
        }
        Ok(())
    }
}
