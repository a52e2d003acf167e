//! A scan whose body is all kernels stays inside its segment, as launches that repeat.
//!
//! The body reads and writes buffers of its own. Copies bring each trip's rows in and out, and cost little beside it.

use super::{Planner, SegmentBuilder};
use crate::kernels::program::lane_of;
use crate::lower::copy;
use itertools::izip;
use tfuse_ir::{Block, Node, NodeId, Op, Scan, Value};
use tfuse_runtime::{Order, Step};
use tfuse_tensor::{DType, Dim, Result};

/// A scan's node, its attributes and its body.
pub(super) type Repeatable<'f> = (&'f Node, &'f Scan, &'f Block);

impl<'f> Planner<'f> {
    /// The scan with which the nodes start, if it can repeat, and the next if it can run beside that: an RNN's two directions.
    pub(super) fn repeatable_scans(&self, nodes: &[NodeId]) -> Vec<Repeatable<'f>> {
        let function = self.function;
        let repeatable = |&id: &NodeId| match (&function[id].op, &function[id].regions[..]) {
            (Op::Scan(scan), [body]) => Some((&function[id], scan, body)).filter(|&scan| self.can_repeat(scan)),
            _ => None,
        };
        let mut scans: Vec<_> = nodes.iter().take(2).map_while(repeatable).collect();
        if let [(first, ..), (second, ..)] = scans[..] {
            let mut is_apart = true;
            function.for_each_use(second, &mut |value| is_apart &= !first.outputs.contains(&value));
            for node in [first, second] {
                function.walk_node(node, &mut |inner| is_apart &= !matches!(inner.op, Op::Gather(_)));
            }
            scans.truncate(1 + usize::from(is_apart));
        }
        scans
    }

    fn can_repeat(&self, (node, scan, body): Repeatable) -> bool {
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

    pub(super) fn repeat(&mut self, scans: &[Repeatable], steps: &mut Vec<Step>) -> Result<()> {
        let function = self.function;
        let copy_all = |segment: &mut SegmentBuilder,
                        (from, from_row): (&[Value], Option<&Dim>),
                        (to, to_row): (&[Value], Option<&Dim>)| {
            izip!(from, to).try_for_each(|(&from, &to)| copy(function, (from, from_row), (to, to_row), segment))
        };
        for &(node, scan, body) in scans {
            let (initial, last) = (scan.split(&node.inputs)?.0, scan.split(&node.outputs)?.0);
            self.in_segment(node, &node.outputs, steps, |segment| copy_all(segment, (initial, None), (last, None)))?;
            self.parts.aliases.extend(izip!(&body.params, last).map(|(&variable, &last)| (variable, last)));
        }
        for (&(node, scan, body), order) in izip!(scans, [Order::InTurn, Order::BesidePrevious]) {
            let (sequences, rows) = (scan.split(&node.inputs)?.1, scan.split(&body.params)?.1);
            let ((next, new_rows), (last, stacks)) = (scan.split(&body.results)?, scan.split(&node.outputs)?);
            let trip = self.open_repeat().start;
            self.in_segment(node, rows, steps, |segment| copy_all(segment, (sequences, Some(&trip)), (rows, None)))?;
            for &id in &body.nodes {
                self.node(&function[id], steps).map_err(|error| error.at(&function[id].origin))?;
            }
            self.in_segment(node, &[], steps, |segment| {
                copy_all(segment, (new_rows, None), (stacks, Some(&trip)))?;
                copy_all(segment, (next, None), (last, None))
            })?;
            self.close_repeat(&scan.trips, 1, order);
        }
        Ok(())
    }
}
