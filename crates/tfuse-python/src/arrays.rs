//! Direct access to the memory of NumPy's arrays.

use crate::error::raise;
use numpy::ndarray::{ArrayViewMut, IxDyn};
use numpy::npyffi::_PyArray_GET_ITEM_DATA;
use numpy::prelude::*;
use numpy::{PyArrayDescr, PyArrayDyn, PyUntypedArray};
use pyo3::prelude::*;
use tfuse_tensor::{DType, Tensor};

/// The elements of an array that is contiguous, aligned and in the machine's byte order.
pub struct Dense<'py> {
    array: Bound<'py, PyUntypedArray>,
    pub dtype: DType,
}

impl<'py> Dense<'py> {
    pub fn new(value: &Bound<'py, PyAny>) -> Option<Self> {
        let array = value.cast::<PyUntypedArray>().ok()?;
        let dtype = dtype_of(&array.dtype())?;
        (array.is_c_contiguous() && array.is_aligned()).then(|| Self { array: array.clone(), dtype })
    }

    pub fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the array's elements are plain bytes.
        unsafe { self.memory(self.array.len() * self.dtype.size()) }
    }

    /// Panics unless `T` is the array's type. Not for `bool`, as NumPy does not hold its bytes to 0 and 1.
    pub fn numbers<T: tfuse::Plain>(&self) -> &[T] {
        assert!(T::DTYPE == self.dtype && self.dtype.is_number());
        // SAFETY: the elements are aligned numbers of type `T`, of which every bit pattern is valid.
        unsafe { self.memory(self.array.len()) }
    }

    /// # Safety
    /// The array must start with `count` valid, aligned values of `T`.
    unsafe fn memory<T>(&self, count: usize) -> &[T] {
        if count == 0 {
            return &[];
        }
        // SAFETY: our reference keeps the memory alive, and makes `ndarray.resize` refuse to move it. As with NumPy's
        // own functions, the caller must not write to an array while it is being read.
        unsafe { std::slice::from_raw_parts((*_PyArray_GET_ITEM_DATA(self.array.as_array_ptr())).data.cast(), count) }
    }
}

fn dtype_of(descriptor: &Bound<'_, PyArrayDescr>) -> Option<DType> {
    /// Other packages' dtypes, such as bfloat16, have numbers from this one on, and may claim any kind.
    const FIRST_FOREIGN: i32 = 256;
    if descriptor.is_native_byteorder() == Some(false) || !(0..FIRST_FOREIGN).contains(&descriptor.num()) {
        return None;
    }
    let candidates: &[DType] = match descriptor.kind() {
        b'f' => &[DType::F32, DType::F64, DType::F16],
        b'i' => &[DType::I64, DType::I32, DType::I16, DType::I8],
        b'u' => &[DType::U8, DType::U16, DType::U32, DType::U64],
        b'c' => &[DType::C64, DType::C128],
        b'b' => &[DType::Bool],
        _ => &[],
    };
    candidates.iter().copied().find(|dtype| dtype.size() == descriptor.itemsize())
}

/// A new array. The shape must be one that NumPy takes.
pub fn copied<'py, T: numpy::Element + Copy>(py: Python<'py>, shape: &[usize], elements: &[T]) -> Bound<'py, PyAny> {
    // SAFETY: the elements are plain, and all are written below.
    let array = unsafe { PyArrayDyn::<T>::new(py, shape, false) };
    assert_eq!(array.len(), elements.len());
    // SAFETY: the new array is contiguous, has as many elements, and is not yet shared.
    unsafe { array.data().copy_from_nonoverlapping(elements.as_ptr(), elements.len()) };
    array.into_any()
}

/// Keeps an array's memory alive.
#[pyclass(module = "tfuse", frozen)]
struct Owner {
    _tensor: Tensor,
}

/// An array over a tensor's own memory, which is copied only if something else shares it.
pub fn adopted<T: tfuse::Plain + numpy::Element>(py: Python<'_>, mut tensor: Tensor) -> PyResult<Bound<'_, PyAny>> {
    let shape = IxDyn(tensor.shape());
    let elements = tensor.as_slice_mut::<T>().map_err(raise)?.as_mut_ptr();
    let owner = Bound::new(py, Owner { _tensor: tensor })?.into_any();
    // SAFETY: the elements are of this shape and the tensor's alone, and its owner neither moves nor touches them.
    let array = unsafe { PyArrayDyn::borrow_from_array(&ArrayViewMut::from_shape_ptr(shape, elements), owner) };
    Ok(array.into_any())
}
