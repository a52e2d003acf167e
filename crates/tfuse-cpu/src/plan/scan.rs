//! A scan whose body is all kernels stays inside its segment, as launches that repeat.
//!
//! The body reads and writes each trip's rows where they lie. A variable's next value is copied over the last.

use super::{Place, Planner, SegmentBuilder};
use crate::kernels::program::lane_of;
use crate::lower::copy;
use itertools::izip;
use tfuse_ir::{Block, Node, NodeId, Op, Scan, Strided, Value};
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
        let copy_all = |segment: &mut SegmentBuilder, from: &[Value], to: &[Value], row: Option<&Dim>| {
            izip!(from, to).try_for_each(|(&from, &to)| copy(function, from, to, row, segment))
        };
        for &(node, scan, body) in scans {
            let (initial, last) = (scan.split(&node.inputs)?.0, scan.split(&node.outputs)?.0);
            self.in_segment(node, &node.outputs, steps, |segment| copy_all(segment, initial, last, None))?;
            self.parts.aliases.extend(izip!(&body.params, last).map(|(&variable, &last)| (variable, last)));
        }
        for (&(node, scan, body), order) in izip!(scans, [Order::InTurn, Order::BesidePrevious]) {
            let (sequences, rows) = (scan.split(&node.inputs)?.1, scan.split(&body.params)?.1);
            let ((next, new_rows), (last, stacks)) = (scan.split(&body.results)?, scan.split(&node.outputs)?);
            let trip = self.open_repeat().start;
            // A row that is no cluster's own result, or that goes to two stacks, is copied.
            let made = |row: &Value| {
                function.definition(*row).is_some_and(|id| function[id].op == Op::Cluster && body.nodes.contains(&id))
            };
            let mut places = Vec::new();
            self.in_segment(node, &[], steps, |segment| {
                for (&row, &whole) in izip!(rows, sequences).chain(izip!(new_rows, stacks).filter(|(row, _)| made(row)))
                {
                    let dense = Strided::dense(function.ty(row).dims()?);
                    let layout = Strided { offset: &trip * dense.count(), ..dense };
                    places.push((row, Place { buffer: segment.buffer(whole), layout, is_cached: false }));
                }
                Ok(())
            })?;
            self.parts.places.extend(places);
            body.nodes.iter().try_for_each(|&id| self.node(&function[id], steps))?;
            self.in_segment(node, &[], steps, |segment| {
                copy_all(segment, new_rows, stacks, Some(&trip))?;
                copy_all(segment, next, last, None)
            })?;
            self.parts.places.clear();
            self.close_repeat(&scan.trips, 1, order);
        }
        Ok(())
    }
}
