//! A tensor as an op's attribute.

use serde::de::{self, DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use std::fmt;
use std::hash::{Hash, Hasher};
use tfuse_tensor::{Bytes, Complex32, Complex64, DType, Element, Object, Tensor, bf16, dispatch, f16};

/// Serialised as `(dtype, shape, elements)`. Handles and lists are opaque, and read back empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Literal(pub Tensor);

impl Eq for Literal {}

impl Hash for Literal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        /// Enough to tell weights apart without reading them all.
        const HASHED_BYTES: usize = 1024;
        (self.0.dtype(), self.0.shape()).hash(state);
        if self.0.dtype().is_plain() {
            self.0.bytes().iter().for_each(|bytes| bytes[..bytes.len().min(HASHED_BYTES)].hash(state));
        } else if let Ok(strings) = self.0.as_slice::<Bytes>() {
            strings.first().hash(state);
        } else if let Ok(objects) = self.0.as_slice::<Object>() {
            objects.first().hash(state);
        }
    }
}

/// How an element is serialised.
trait Spelled: Element {
    type Spelling: Serialize + DeserializeOwned;

    fn spell(&self) -> Self::Spelling;
    fn read(spelling: Self::Spelling) -> Self;
}

#[derive(Serialize, Deserialize)]
enum Hidden {
    Opaque,
}

macro_rules! spelled {
    ($($type:ty),+) => { $(spelled!($type as $type, Clone::clone, std::convert::identity);)+ };
    ($type:ty as $spelling:ty, $spell:expr, $read:expr) => {
        impl Spelled for $type {
            type Spelling = $spelling;

            fn spell(&self) -> $spelling {
                $spell(self)
            }

            fn read(spelling: $spelling) -> Self {
                $read(spelling)
            }
        }
    };
}

spelled!(bool, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, Bytes);
spelled!(f16 as f32, |x: &f16| x.to_f32(), f16::from_f32);
spelled!(bf16 as f32, |x: &bf16| x.to_f32(), bf16::from_f32);
spelled!(Complex32 as (f32, f32), |x: &Self| (x.re, x.im), |(re, im)| Self::new(re, im));
spelled!(Complex64 as (f64, f64), |x: &Self| (x.re, x.im), |(re, im)| Self::new(re, im));
spelled!(Object as Hidden, |_| Hidden::Opaque, |_| Self::default());

struct Elements<'a, T>(&'a [T]);

impl<T: Spelled> Serialize for Elements<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(T::spell))
    }
}

impl Serialize for Literal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (dtype, shape) = (self.0.dtype(), self.0.shape());
        let write =
            || Ok(dispatch!(all, dtype, T => (dtype, shape, Elements(self.0.as_slice::<T>()?)).serialize(serializer)));
        write().map_err(<S::Error as ser::Error>::custom::<tfuse_tensor::Error>)?
    }
}

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(3, Parts)
    }
}

struct Parts;

impl<'de> Visitor<'de> for Parts {
    type Value = Literal;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a dtype, a shape and a list of elements")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Literal, A::Error> {
        let dtype: DType = next_part(&mut parts)?;
        let shape: Vec<usize> = next_part(&mut parts)?;
        let mut read = || Ok(dispatch!(all, dtype, T => read_elements::<T, A>(&mut parts, &shape)));
        let tensor = read().map_err(<A::Error as de::Error>::custom::<tfuse_tensor::Error>)??;
        // Handles and lists share one element type, which by itself makes a list.
        let tensor = if tensor.dtype() == dtype { Ok(tensor) } else { Tensor::zeros(dtype, &shape) };
        tensor.map(Literal).map_err(de::Error::custom)
    }
}

fn next_part<'de, T: Deserialize<'de>, A: SeqAccess<'de>>(parts: &mut A) -> Result<T, A::Error> {
    parts.next_element()?.ok_or_else(|| de::Error::invalid_value(de::Unexpected::Other("fewer parts"), &Parts))
}

fn read_elements<'de, T: Spelled, A: SeqAccess<'de>>(parts: &mut A, shape: &[usize]) -> Result<Tensor, A::Error> {
    let spellings: Vec<T::Spelling> = next_part(parts)?;
    Tensor::new(shape, spellings.into_iter().map(T::read).collect()).map_err(de::Error::custom)
}
