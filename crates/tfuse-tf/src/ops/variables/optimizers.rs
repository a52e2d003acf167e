//! Optimisers' steps, with dense gradients.

use crate::ops::prelude::*;
use tfuse_host::variables::{ApplyOptimizer, Optimizer};

fn apply(cx: &Import, optimizer: Optimizer) -> Result<Value> {
    let mut inputs = cx.inputs();
    // Only these two do not end with the gradient.
    if let (Optimizer::Momentum { .. } | Optimizer::KerasMomentum { .. }, [.., gradient, momentum]) =
        (optimizer, &mut inputs[..])
    {
        std::mem::swap(gradient, momentum);
    }
    cx.host_multi(ApplyOptimizer(optimizer), &inputs, Vec::new())?;
    cx.argument(0)
}

#[tf_op("ResourceApplyGradientDescent", "ApplyGradientDescent")]
fn gradient_descent(cx: &Import) -> Result<Value> {
    apply(cx, Optimizer::GradientDescent)
}

#[tf_op("ResourceApplyMomentum", "ApplyMomentum")]
fn momentum(cx: &Import) -> Result<Value> {
    apply(cx, Optimizer::Momentum { nesterov: cx.attr("use_nesterov")? })
}

#[tf_op("ResourceApplyKerasMomentum")]
fn keras_momentum(cx: &Import) -> Result<Value> {
    apply(cx, Optimizer::KerasMomentum { nesterov: cx.attr("use_nesterov")? })
}

#[tf_op("ResourceApplyAdagradV2", "ApplyAdagradV2", "ResourceApplyAdagrad", "ApplyAdagrad")]
fn adagrad(cx: &Import) -> Result<Value> {
    apply(cx, Optimizer::Adagrad { accumulates: cx.attr("update_slots")? })
}

#[tf_op("ResourceApplyAdadelta", "ApplyAdadelta")]
fn adadelta(cx: &Import) -> Result<Value> {
    apply(cx, Optimizer::Adadelta)
}

#[tf_op("ResourceApplyAdam", "ApplyAdam")]
fn adam(cx: &Import) -> Result<Value> {
    apply(cx, Optimizer::Adam { nesterov: cx.attr("use_nesterov")? })
}

#[tf_op("ResourceApplyAdaMax", "ApplyAdaMax")]
fn adamax(cx: &Import) -> Result<Value> {
    apply(cx, Optimizer::AdaMax)
}

#[tf_op("ResourceApplyRMSProp", "ApplyRMSProp", "ResourceApplyCenteredRMSProp", "ApplyCenteredRMSProp")]
fn rms_prop(cx: &Import) -> Result<Value> {
    apply(cx, Optimizer::RmsProp)
}
