//! Dense, row-major tensors that are cheap to clone and copied on write.

use crate::storage::Storage;
use crate::{Bytes, DType, Element, Error, ErrorKind, Memory, Object, Plain, Result};
use crate::{bail, bytes_of, bytes_of_mut, dispatch, ensure};
use smallvec::SmallVec;
use std::any::Any;
use std::fmt;
use std::sync::Arc;

pub type Shape = SmallVec<[usize; 4]>;

/// TensorFlow's own limit.
pub const MAX_RANK: usize = 254;

/// Small enough that sizes in bytes and strides never overflow, even those of an empty tensor.
const MAX_ELEMENTS: usize = 1 << 56;

/// The number of elements in a shape, or an error where no tensor can have it.
pub fn element_count(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, "a tensor has at most {MAX_RANK} dimensions, not {}", shape.len());
    let bound = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size.max(1)));
    ensure!(bound.is_some_and(|count| count <= MAX_ELEMENTS), "the shape {shape:?} has too many elements");
    Ok(shape.iter().product())
}

#[derive(Clone)]
pub struct Tensor {
    dtype: DType,
    shape: Shape,
    storage: Arc<Storage>,
    /// Where this tensor starts in the storage, in elements.
    offset: usize,
}

impl Tensor {
    pub fn new<T: Element>(shape: &[usize], elements: Vec<T>) -> Result<Self> {
        let count = element_count(shape)?;
        ensure!(count == elements.len(), "the shape {shape:?} has {count} elements, not {}", elements.len());
        Ok(Self::from_storage(T::DTYPE, shape, Storage::Owned(Box::new(elements))))
    }

    fn from_storage(dtype: DType, shape: &[usize], storage: Storage) -> Self {
        Self { dtype, shape: Shape::from_slice(shape), storage: Arc::new(storage), offset: 0 }
    }

    pub fn vector<T: Element>(elements: Vec<T>) -> Self {
        Self::from_storage(T::DTYPE, &[elements.len()], Storage::Owned(Box::new(elements)))
    }

    pub fn scalar<T: Element>(element: T) -> Self {
        Self::from_storage(T::DTYPE, &[], Storage::Owned(Box::new(vec![element])))
    }

    /// A scalar resource handle.
    pub fn resource<T: Any + Send + Sync>(resource: Arc<T>) -> Self {
        Self { dtype: DType::Resource, ..Self::scalar(Object::new(resource)) }
    }

    /// Fails, rather than aborts, where the memory cannot be had.
    pub fn full<T: Element>(shape: &[usize], element: T) -> Result<Self> {
        let count = element_count(shape)?;
        let mut elements = Vec::new();
        elements.try_reserve_exact(count).map_err(|_| {
            Error::new(ErrorKind::Limit, format_args!("no memory for a {} tensor of shape {shape:?}", T::DTYPE))
        })?;
        elements.resize(count, element);
        Self::new(shape, elements)
    }

    /// Zeros, `false`, empty strings or empty objects.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self { dtype, ..dispatch!(all, dtype, T => Self::full(shape, T::default())?) })
    }

    /// Copies little-endian elements. Any byte but 0 is `true`.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        check_byte_count(dtype, shape, bytes)?;
        if dtype == DType::Bool {
            return Self::new(shape, bytes.iter().map(|&byte| byte != 0).collect());
        }
        let mut tensor = Self::zeros(dtype, shape)?;
        tensor.number_bytes_mut()?.copy_from_slice(bytes);
        Ok(tensor)
    }

    /// As [`Self::from_bytes`], but with no copy where the bytes are aligned.
    pub fn from_shared(dtype: DType, shape: &[usize], bytes: Bytes) -> Result<Self> {
        check_byte_count(dtype, shape, &bytes)?;
        match dispatch!(plain, dtype, T => Storage::shared::<T>(&bytes)) {
            Some(storage) => Ok(Self::from_storage(dtype, shape, storage)),
            None => Self::from_bytes(dtype, shape, &bytes),
        }
    }

    /// As [`Self::from_shared`], but numbers can then be changed in place too.
    pub fn from_memory(dtype: DType, shape: &[usize], memory: impl Memory) -> Result<Self> {
        check_byte_count(dtype, shape, memory.as_ref())?;
        if dtype.is_number() && memory.as_ref().as_ptr().addr().is_multiple_of(dtype.size()) {
            return Ok(Self::from_storage(dtype, shape, Storage::Exclusive(dtype, Box::new(memory))));
        }
        Self::from_shared(dtype, shape, Bytes::from_owner(memory))
    }

    /// Integers as a tensor of the given integer dtype, wrapping where they do not fit.
    pub fn from_integers(dtype: DType, shape: &[usize], integers: impl IntoIterator<Item = i64>) -> Result<Self> {
        dispatch!(integers, dtype, T => Self::new(shape, integers.into_iter().map(|x| x as T).collect()))
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        match self.storage.as_slice() {
            Some(elements) => Ok(&elements[self.offset..][..self.len()]),
            None => bail!("expected a {} tensor, not {}", T::DTYPE, self.dtype),
        }
    }

    /// Copies the elements first if anything else shares them.
    pub fn as_slice_mut<T: Element>(&mut self) -> Result<&mut [T]> {
        let count = self.len();
        let own = Arc::get_mut(&mut self.storage).and_then(Storage::as_slice_mut::<T>);
        if own.is_none_or(|elements| elements.len() != count) {
            return Ok(self.own_elements()?);
        }
        Ok(Arc::get_mut(&mut self.storage).and_then(Storage::as_slice_mut).expect("the elements were just seen"))
    }

    /// Takes the elements, with no copy if nothing else shares them.
    pub fn into_vec<T: Element>(mut self) -> Result<Vec<T>> {
        Ok(std::mem::take(self.own_elements()?))
    }

    fn own_elements<T: Element>(&mut self) -> Result<&mut Vec<T>> {
        let count = self.len();
        let owned = Arc::get_mut(&mut self.storage).and_then(Storage::as_vec_mut::<T>);
        if owned.is_none_or(|elements| elements.len() != count) {
            self.storage = Arc::new(Storage::Owned(Box::new(self.as_slice::<T>()?.to_vec())));
            self.offset = 0;
        }
        Ok(Arc::get_mut(&mut self.storage).and_then(Storage::as_vec_mut).expect("the elements were just copied"))
    }

    /// The bytes of a plain tensor.
    pub fn bytes(&self) -> Result<&[u8]> {
        Ok(dispatch!(plain, self.dtype, T => bytes_of(self.as_slice::<T>()?)))
    }

    /// The bytes of a tensor of numbers, copied first if anything else shares them.
    pub fn number_bytes_mut(&mut self) -> Result<&mut [u8]> {
        Ok(dispatch!(numbers, self.dtype, T => bytes_of_mut(self.as_slice_mut::<T>()?)))
    }

    /// The only element.
    pub fn item<T: Element>(&self) -> Result<&T> {
        match self.as_slice()? {
            [element] => Ok(element),
            _ => bail!("expected one element, not a tensor of shape {:?}", self.shape()),
        }
    }

    /// The elements of a tensor of any integer dtype.
    pub fn to_integers(&self) -> Result<Vec<i64>> {
        ensure!(self.dtype.is_integer(), "expected an integer tensor, not {}", self.dtype);
        Ok(dispatch!([I8, I16, I32, U8, U16, U32, U64, I64], self.dtype, T => {
            self.as_slice::<T>()?.iter().map(|&x| i128::from(x) as i64).collect()
        }))
    }

    /// The only element of a tensor of any integer dtype.
    pub fn to_integer(&self) -> Result<i64> {
        ensure!(self.dtype.is_integer(), "expected an integer, not {}", self.dtype);
        Ok(dispatch!(integers, self.dtype, T => i128::from(*self.item::<T>()?) as i64))
    }

    /// The elements of a tensor of any real dtype.
    pub fn to_floats(&self) -> Result<Vec<f64>> {
        if self.dtype.is_integer() {
            return Ok(dispatch!(integers, self.dtype, T => self.as_slice::<T>()?.iter().map(|&x| x as f64).collect()));
        }
        Ok(dispatch!(floats, self.dtype, T => widened(self.as_slice::<T>()?)))
    }

    pub fn reshaped(mut self, shape: &[usize]) -> Result<Self> {
        ensure!(element_count(shape)? == self.len(), "cannot reshape {:?} to {shape:?}", self.shape());
        self.shape = Shape::from_slice(shape);
        Ok(self)
    }

    /// The run of elements that starts at `first`, under a new shape, with no copy.
    pub fn part(&self, first: usize, shape: &[usize]) -> Result<Self> {
        let fits = first.checked_add(element_count(shape)?).is_some_and(|end| end <= self.len());
        ensure!(fits, "a tensor of shape {:?} has no part of shape {shape:?} at element {first}", self.shape());
        Ok(Self { shape: Shape::from_slice(shape), offset: self.offset + first, ..self.clone() })
    }

    /// One position of the first axis, with no copy.
    pub fn row(&self, index: usize) -> Result<Self> {
        let shape = self.shape.get(1..).unwrap_or_default();
        self.part(index.saturating_mul(shape.iter().product()), shape)
    }

    /// Overwrites one position of the first axis.
    pub fn set_row(&mut self, index: usize, row: &Self) -> Result<()> {
        let fits = self.shape.split_first().is_some_and(|(&rows, shape)| index < rows && shape == row.shape());
        ensure!(fits, "a tensor of shape {:?} has no row {index} of shape {:?}", self.shape(), row.shape());
        dispatch!(all, self.dtype, T => {
            self.as_slice_mut::<T>()?[index * row.len()..][..row.len()].clone_from_slice(row.as_slice()?);
        });
        Ok(())
    }

    /// Roughly the memory that the elements take.
    pub fn byte_size(&self) -> usize {
        match self.as_strings() {
            Some(strings) => strings.iter().map(|string| size_of::<Bytes>() + string.len()).sum(),
            None if self.dtype.is_plain() => self.len() * self.dtype.size(),
            None => self.as_slice().into_iter().flatten().map(Object::byte_size).fold(0, usize::saturating_add),
        }
    }

    fn as_strings(&self) -> Option<&[Bytes]> {
        (self.dtype == DType::String).then(|| self.as_slice().ok())?
    }

    /// Whether both are the very same elements in memory, under the same shape.
    pub fn is_alias_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage) && self.offset == other.offset && self.shape == other.shape
    }
}

fn widened<T: Copy + Into<f64>>(elements: &[T]) -> Vec<f64> {
    elements.iter().map(|&x| x.into()).collect()
}

fn check_byte_count(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<()> {
    ensure!(dtype.is_plain(), "{dtype} tensors are not plain bytes");
    let needed = element_count(shape)? * dtype.size();
    ensure!(needed == bytes.len(), "a {dtype} tensor of shape {shape:?} takes {needed} bytes, not {}", bytes.len());
    Ok(())
}

/// Equality of bits: NaN equals itself, and the two zeros differ.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        let same_elements = || match self.dtype {
            DType::String => self.as_strings() == other.as_strings(),
            DType::Resource | DType::Variant => self.as_slice::<Object>() == other.as_slice::<Object>(),
            _ => self.bytes() == other.bytes(),
        };
        self.dtype == other.dtype && self.shape == other.shape && (self.is_alias_of(other) || same_elements())
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 16;
        let head =
            || Ok(dispatch!(all, self.dtype, T => format!("{:?}", &self.as_slice::<T>()?[..self.len().min(SHOWN)])));
        let head: Result<String> = head();
        let more = if self.len() > SHOWN { "..." } else { "" };
        write!(f, "{}{:?} {}{more}", self.dtype, self.shape(), head.unwrap_or_default())
    }
}

/// A tensor whose elements may belong to a caller.
#[derive(Clone, Debug)]
pub enum TensorView<'a> {
    /// Made by [`TensorView::borrowed`], which checks that the parts agree.
    #[non_exhaustive]
    Borrowed {
        dtype: DType,
        shape: Shape,
        bytes: &'a [u8],
    },
    Owned(Tensor),
}

impl<'a> TensorView<'a> {
    pub fn borrowed<T: Plain>(shape: &[usize], elements: &'a [T]) -> Result<Self> {
        let count = element_count(shape)?;
        ensure!(count == elements.len(), "the shape {shape:?} has {count} elements, not {}", elements.len());
        Ok(Self::Borrowed { dtype: T::DTYPE, shape: Shape::from_slice(shape), bytes: bytes_of(elements) })
    }

    pub fn dtype(&self) -> DType {
        match self {
            Self::Borrowed { dtype, .. } => *dtype,
            Self::Owned(tensor) => tensor.dtype,
        }
    }

    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Borrowed { shape, .. } => shape,
            Self::Owned(tensor) => &tensor.shape,
        }
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        match self {
            Self::Borrowed { bytes, .. } => Ok(bytes),
            Self::Owned(tensor) => tensor.bytes(),
        }
    }

    /// Copies borrowed elements, and shares owned ones.
    pub fn to_tensor(&self) -> Result<Tensor> {
        match self {
            Self::Borrowed { dtype, shape, bytes } => Tensor::from_bytes(*dtype, shape, bytes),
            Self::Owned(tensor) => Ok(tensor.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writing_to_a_shared_part_leaves_the_whole_alone() {
        let whole = Tensor::new(&[2, 2], vec![1, 2, 3, 4]).unwrap();
        let mut row = whole.part(2, &[2]).unwrap();
        row.as_slice_mut::<i32>().unwrap()[0] = 9;
        assert_eq!(row.into_vec::<i32>().unwrap(), [9, 4]);
        assert_eq!(whole.as_slice::<i32>().unwrap(), [1, 2, 3, 4]);
    }

    #[test]
    fn exclusive_memory_is_changed_in_place_unless_it_is_shared() {
        let mut tensor = Tensor::from_memory(DType::I8, &[2], vec![1u8, 2]).unwrap();
        let address = tensor.as_slice::<i8>().unwrap().as_ptr();
        tensor.clone().as_slice_mut::<i8>().unwrap()[0] = 9;
        assert_eq!(tensor.as_slice_mut::<i8>().unwrap().as_ptr(), address);
        assert_eq!(tensor.into_vec::<i8>().unwrap(), [1, 2]);
    }

    #[test]
    fn shared_bytes_are_read_at_any_alignment() {
        for skip in 0..4 {
            let bytes = Bytes::from([&[0; 4][..skip], &1.5f32.to_le_bytes()].concat()).slice(skip..);
            assert_eq!(Tensor::from_shared(DType::F32, &[], bytes).unwrap(), Tensor::scalar(1.5f32));
        }
    }

    #[test]
    fn any_nonzero_byte_is_true() {
        let tensor = Tensor::from_shared(DType::Bool, &[2], Bytes::from_static(&[0, 7])).unwrap();
        assert_eq!(tensor.as_slice::<bool>().unwrap(), [false, true]);
    }

    #[test]
    fn impossible_shapes_are_errors() {
        assert!(Tensor::zeros(DType::F32, &[1 << 40, 1 << 40, 0]).is_err());
        assert_eq!(Tensor::zeros(DType::F64, &[1 << 55]).unwrap_err().kind(), ErrorKind::Limit);
    }
}
