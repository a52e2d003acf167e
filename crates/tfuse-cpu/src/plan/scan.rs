//! A scan whose body is all kernels stays inside its segment, as launches that repeat.
//!
//! The body reads and writes buffers of its own. Copies bring each trip's rows in and out, and cost little beside it.

use super::{Planner, SegmentBuilder};
use crate::kernels::program::lane_of;
use crate::lower::copy;
use itertools::izip;
use tfuse_ir::{Block, Node, Op, Scan, Value};
use tfuse_runtime::Step;
use tfuse_tensor::{DType, Result};

impl Planner<'_> {
    pub(super) fn can_repeat(&self, node: &Node, scan: &Scan, body: &Block) -> bool {
        let function = self.function;
        let can_copy = |&value: &Value| {
            let ty = function.ty(value);
            ty.shape.is_some() && (lane_of(ty.dtype).is_some() || ty.dtype == DType::Bool)
        };
        // A variable that becomes another would be overwritten before it is read.
        let is_computed = |&result: &Value| {
            let behind = |&value: &Value| Some(function.producer(value).filter(|node| node.op.is_view())?.inputs[0]);
            std::iter::successors(Some(result), behind).all(|value| !body.params[..scan.carried].contains(&value))
        };
        self.isa.is_some()
            && body.defines.is_empty()
            && node.inputs.iter().chain(&node.outputs).all(can_copy)
            && body.results[..scan.carried].iter().all(is_computed)
            && body.nodes.iter().all(|&id| matches!(function[id].op, Op::Cluster | Op::Reshape(_) | Op::Const(_)))
    }

    pub(super) fn repeat(&mut self, node: &Node, scan: &Scan, body: &Block, steps: &mut Vec<Step>) -> Result<()> {
        let function = self.function;
        let ((initial, sequences), (variables, rows)) = (scan.split(&node.inputs)?, scan.split(&body.params)?);
        let ((next, new_rows), (last, stacks)) = (scan.split(&body.results)?, scan.split(&node.outputs)?);
        let copy_all = |segment: &mut SegmentBuilder, (from, from_row): (&[Value], _), (to, to_row): (&[Value], _)| {
            izip!(from, to).try_for_each(|(&from, &to)| copy(function, (from, from_row), (to, to_row), segment))
        };

        self.in_segment(node, &node.outputs, steps, |segment| copy_all(segment, (initial, None), (last, None)))?;
        self.parts.aliases.extend(izip!(variables, last).map(|(&variable, &last)| (variable, last)));
        let trip = self.open_repeat().start;
        self.in_segment(node, rows, steps, |segment| copy_all(segment, (sequences, Some(&trip)), (rows, None)))?;
        for &id in &body.nodes {
            self.node(&function[id], steps).map_err(|error| error.at(&function[id].origin))?;
        }
        self.in_segment(node, &[], steps, |segment| {
            copy_all(segment, (new_rows, None), (stacks, Some(&trip)))?;
            copy_all(segment, (next, None), (last, None))
        })?;
        self.close_repeat(&scan.trips, 1, false);
        Ok(())
    }
}
