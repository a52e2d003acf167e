//! Nodes whose operands have no known rank, as after a custom op. Core ops need ranks, and these kernels do not.

use super::Lowering;
use crate::graph::{Builtin, Field, Id};
use tfuse_ir::{Binary, Compare, Node, Op, Unary};
use tfuse_tensor::{DType, Result, unsupported};
use tfuse_tf::Kept;

impl Lowering<'_> {
    pub(super) fn of_any_rank(&self, node: &Node, kept: &Kept, inputs: &[Id]) -> Result<Id> {
        let binary = |binary| self.elementwise(&Op::Binary(binary), inputs);
        let unary = |unary| self.elementwise(&Op::Unary(unary), inputs);
        let compare = |compare, a, b| self.elementwise(&Op::Compare(compare), &[a, b]);
        let plain = |builtin, inputs: &[Id], fields| Ok(self.op(builtin, inputs, fields, self.slot(node.outputs[0])));
        let int32 = |x: Id| self.cast(x, DType::I32);
        let reduce =
            |builtin, x, axes| plain(builtin, &[x, int32(axes)], vec![(0, Field::flag(kept.attr("keep_dims")?))]);
        let axis_in = |axis: Id| match self.data(axis) {
            Some(axis) => Ok(vec![(0, Field::Int(axis.to_integer()? as i32))]),
            None => unsupported!("its axis is not known before the run"),
        };
        match (kept.op(), inputs) {
            ("Add" | "AddV2", _) => binary(Binary::Add),
            ("BiasAdd", _) if kept.attr::<String>("data_format")? == "NHWC" => binary(Binary::Add),
            ("Sub", _) => binary(Binary::Sub),
            ("Mul", _) => binary(Binary::Mul),
            ("Div" | "RealDiv", _) => binary(Binary::Div),
            ("FloorDiv", _) => binary(Binary::FloorDiv),
            ("FloorMod", _) => binary(Binary::FloorMod),
            ("Pow", _) => binary(Binary::Pow),
            ("Minimum", _) => binary(Binary::Min),
            ("Maximum", _) => binary(Binary::Max),
            ("LogicalAnd", _) => binary(Binary::And),
            ("LogicalOr", _) => binary(Binary::Or),
            ("LogicalNot", _) => unary(Unary::Not),
            ("Neg", _) => unary(Unary::Neg),
            ("Abs", _) => unary(Unary::Abs),
            ("Floor", _) => unary(Unary::Floor),
            ("Sqrt", _) => unary(Unary::Sqrt),
            ("Rsqrt", _) => unary(Unary::Rsqrt),
            ("Exp", _) => unary(Unary::Exp),
            ("Log", _) => unary(Unary::Log),
            ("Sigmoid", _) => unary(Unary::Sigmoid),
            ("Sin", _) => unary(Unary::Sin),
            ("Cos", _) => unary(Unary::Cos),
            ("Tanh", _) => unary(Unary::Tanh),
            ("Less", &[a, b]) | ("Greater", &[b, a]) => compare(Compare::Less, a, b),
            ("LessEqual", &[a, b]) | ("GreaterEqual", &[b, a]) => compare(Compare::LessEqual, a, b),
            ("Equal" | "NotEqual", _) if !kept.attr::<bool>("incompatible_shape_error")? => {
                unsupported!("builtin ops compare only shapes that broadcast")
            }
            ("Equal", &[a, b]) => compare(Compare::Equal, a, b),
            ("NotEqual", &[a, b]) => compare(Compare::NotEqual, a, b),
            ("SelectV2", _) => self.elementwise(&Op::Select, inputs),
            ("Sum", &[x, axes]) => reduce(Builtin::Sum, x, axes),
            ("Mean", &[x, axes]) if self.dtype(x) == DType::F32 => reduce(Builtin::Mean, x, axes),
            ("Max", &[x, axes]) => reduce(Builtin::ReduceMax, x, axes),
            ("Min", &[x, axes]) => reduce(Builtin::ReduceMin, x, axes),
            ("Prod", &[x, axes]) => reduce(Builtin::Product, x, axes),
            ("All", &[x, axes]) => reduce(Builtin::All, x, axes),
            ("Any", &[x, axes]) => reduce(Builtin::Any, x, axes),
            ("ConcatV2", &[ref parts @ .., axis]) => plain(Builtin::Concat, parts, axis_in(axis)?),
            ("GatherV2", &[x, indices, axis]) if kept.attr("batch_dims") == Ok(0usize) && self.dtype(x).is_plain() => {
                plain(Builtin::Gather, &[x, indices], axis_in(axis)?)
            }
            ("ExpandDims", &[x, axis]) => plain(Builtin::ExpandDims, &[x, int32(axis)], Vec::new()),
            ("Transpose", &[x, order]) => plain(Builtin::Transpose, &[x, int32(order)], Vec::new()),
            ("LeakyRelu", _) => plain(Builtin::LeakyRelu, inputs, vec![(0, Field::Float(kept.attr("alpha")?))]),
            ("Cast", &[x]) if kept.attr("Truncate") == Ok(false) => Ok(self.cast(x, self.slot(node.outputs[0]).dtype)),
            ("Square", &[x]) => Ok(self.mul(x, x)),
            ("Relu", &[x]) => Ok(self.unary(Builtin::Relu, x)),
            ("Relu6", &[x]) => Ok(self.unary(Builtin::Relu6, x)),
            ("Softmax", &[x]) => Ok(self.softmax(x)),
            ("Reshape", &[x, shape]) => Ok(self.reshape_to(x, int32(shape))),
            _ if tfuse_format::op_signature(kept.op()).is_none() => unsupported!("TensorFlow does not have this op"),
            _ if inputs.iter().any(|&input| self.shape(input).is_none()) => {
                unsupported!("the rank of an input is not known before the run")
            }
            _ => unsupported!("no builtin op computes it"),
        }
    }
}
