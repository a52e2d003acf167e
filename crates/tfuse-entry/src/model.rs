//! Reading an object's image.

use crate::failure::{Outcome, Status};
use tfuse_image::{Builder, Constant, Image, Interface, LinkedOp, Step};
use tfuse_runtime::{Executable, Host, default_memory_limit, has_feature};
use tfuse_tensor::{Budget, Bytes, DType, Error, Result, Tensor, element_count};

/// What a descriptor points to.
pub struct Parts {
    pub text: &'static [u8],
    pub image: &'static [u8],
    pub weights: &'static [u8],
    pub builders: &'static [&'static Builder],
}

pub struct Model {
    pub interface: Interface,
    pub executable: Executable,
    host_steps: Vec<Step>,
}

impl Model {
    pub fn load(parts: &Parts) -> Outcome<Self> {
        let Image { cpu, mut features, interface, mut plan, constants, host_steps } = Image::decode(parts.image)?;
        features.retain(|feature| !has_feature(feature));
        if !features.is_empty() {
            let message = format!("the model was compiled for {cpu}, but this processor lacks {}", features.join(", "));
            return Err(Status::UnsupportedCpu.because(message));
        }
        plan.constants = constants.into_iter().map(|constant| parts.constant(constant)).collect::<Result<_>>()?;
        let host_steps = host_steps.iter().map(|op| parts.step(op)).collect::<Result<_>>()?;
        Ok(Self { interface, executable: Executable::linked(plan, parts.text)?, host_steps })
    }
}

impl Host for Model {
    fn call(&self, index: usize, inputs: Vec<Tensor>, symbols: &mut [i64], budget: &Budget) -> Result<Vec<Tensor>> {
        self.host_steps[index](inputs, symbols, budget)
    }
}

impl Parts {
    fn step(&self, op: &LinkedOp) -> Result<Step> {
        self.builders[op.builder](&op.attributes)
    }

    fn constant(&self, constant: Constant) -> Result<Tensor> {
        match constant {
            Constant::Plain { dtype, shape, offset } => {
                let bytes = &self.weights[offset..][..element_count(&shape)? * dtype.size()];
                Tensor::from_shared(dtype, &shape, Bytes::from_static(bytes))
            }
            Constant::Strings { shape, elements } => Tensor::new(&shape, elements),
            Constant::Empty { dtype, shape } => Tensor::zeros(dtype, &shape),
            Constant::Built(steps) => {
                let (mut built, budget) = (None, Budget::with_memory(default_memory_limit()));
                for (op, inputs) in steps {
                    // A table is changed through its handle. A list must arrive unshared, or each step would copy it.
                    let handle = built.clone().filter(|it: &Tensor| it.dtype() == DType::Resource);
                    let inputs = built.map(Ok).into_iter().chain(inputs.into_iter().map(|it| self.constant(it)));
                    built = self.step(&op)?(inputs.collect::<Result<_>>()?, &mut [], &budget)?.pop().or(handle);
                }
                built.ok_or_else(|| Error::invalid("a constant is built from nothing"))
            }
        }
    }
}
