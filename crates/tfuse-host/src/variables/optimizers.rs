//! One step of an optimiser.

use super::variable;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
use tfuse_eval::cast;
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, ensure};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Optimizer {
    GradientDescent,
    Momentum { nesterov: bool },
    KerasMomentum { nesterov: bool },
    Adagrad { accumulates: bool },
    Adadelta,
    Adam { nesterov: bool },
    AdaMax,
    RmsProp,
}

impl Optimizer {
    /// `state` is one element of the variable and of each slot, and `settings` are in TensorFlow's order.
    fn step(self, state: &mut [f64], settings: &[f64], gradient: f64) -> Result<()> {
        let squared = gradient * gradient;
        let decay = |mean: &mut f64, sample: f64, keep: f64| *mean += (sample - *mean) * (1.0 - keep);
        match (self, state, settings) {
            (Self::GradientDescent, [x], &[rate]) => *x -= rate * gradient,
            (Self::Momentum { nesterov }, [x, sum], &[rate, momentum]) => {
                *sum = *sum * momentum + gradient;
                *x -= rate * if nesterov { gradient + *sum * momentum } else { *sum };
            }
            (Self::KerasMomentum { nesterov }, [x, velocity], &[rate, momentum]) => {
                *velocity = *velocity * momentum - rate * gradient;
                *x += if nesterov { *velocity * momentum - rate * gradient } else { *velocity };
            }
            (Self::Adagrad { accumulates }, [x, sum], &[rate, ref epsilon @ ..]) => {
                *sum += if accumulates { squared } else { 0.0 };
                *x -= rate * gradient / (sum.sqrt() + epsilon.first().unwrap_or(&0.0));
            }
            (Self::Adadelta, [x, square, update_square], &[rate, rho, epsilon]) => {
                decay(square, squared, rho);
                let update = gradient * ((*update_square + epsilon) / (*square + epsilon)).sqrt();
                decay(update_square, update * update, rho);
                *x -= rate * update;
            }
            (Self::Adam { nesterov }, [x, mean, square], &[power1, power2, rate, beta1, beta2, epsilon]) => {
                decay(mean, gradient, beta1);
                decay(square, squared, beta2);
                let direction = if nesterov { gradient * (1.0 - beta1) + *mean * beta1 } else { *mean };
                *x -= rate * (1.0 - power2).sqrt() / (1.0 - power1) * direction / (square.sqrt() + epsilon);
            }
            (Self::AdaMax, [x, mean, peak], &[power1, rate, beta1, beta2, epsilon]) => {
                decay(mean, gradient, beta1);
                *peak = (*peak * beta2).max(gradient.abs());
                *x -= rate / (1.0 - power1) * *mean / (*peak + epsilon);
            }
            // The centred form has one more slot.
            (Self::RmsProp, [x, mean @ .., square, velocity], &[rate, rho, momentum, epsilon]) => {
                decay(square, squared, rho);
                mean.iter_mut().for_each(|mean| decay(mean, gradient, rho));
                let variance = *square - mean.first().map_or(0.0, |mean| mean * mean);
                *velocity = *velocity * momentum + rate * gradient / (variance + epsilon).sqrt();
                *x -= *velocity;
            }
            _ => bail!("these are not the inputs of {self:?}"),
        }
        Ok(())
    }
}

/// `(variable, slots.., settings.., gradient)`. All the variables change at once.
#[derive(Debug, Serialize, Deserialize)]
pub struct ApplyOptimizer(pub Optimizer);

#[tfuse_ir::tagged]
impl HostOp for ApplyOptimizer {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let Some((gradient, rest)) = inputs.split_last() else { bail!("expected a gradient") };
        let (handles, settings) = rest.split_at(rest.iter().take_while(|x| x.dtype() == DType::Resource).count());
        ensure!(settings.iter().all(|setting| setting.rank() == 0), "an optimiser's settings must be scalars");
        let settings = settings.iter().map(Tensor::to_floats).collect::<Result<Vec<_>>>()?.concat();

        // Every call locks in the order of addresses, so that no two wait for each other.
        let variables: Vec<_> = handles.iter().map(variable).try_collect()?;
        let addresses = variables.iter().map(|&variable| std::ptr::from_ref(variable)).collect_vec();
        ensure!(addresses.iter().all_unique(), "a variable and its slots must all differ");
        let order = (0..variables.len()).sorted_by_key(|&position| addresses[position]);
        let mut values: Vec<_> = order.map(|at| variables[at].lock().map(|value| (at, value))).try_collect()?;
        values.sort_by_key(|&(position, _)| position);

        let (dtype, shape) = (gradient.dtype(), gradient.shape());
        for (_, value) in &values {
            ensure!(value.dtype() == dtype, "a variable is {}, and the gradient {dtype}", value.dtype());
            ensure!(value.shape() == shape, "a variable has the shape {:?}, and the gradient {shape:?}", value.shape());
        }
        let mut columns: Vec<_> = values.iter().map(|(_, value)| value.to_floats()).try_collect()?;
        let mut state = vec![0.0; columns.len()];
        for (position, gradient) in gradient.to_floats()?.into_iter().enumerate() {
            izip!(&mut state, &columns).for_each(|(element, column)| *element = column[position]);
            self.0.step(&mut state, &settings, gradient)?;
            izip!(&state, &mut columns).for_each(|(element, column)| column[position] = *element);
        }
        for ((_, value), column) in izip!(&mut values, columns) {
            **value = cast(&Tensor::new(shape, column)?, dtype)?;
        }
        Ok(Vec::new())
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}
