//! What the lowering of a cluster builds with.

use super::{Home, Place, Planner};
use itertools::Itertools;
use std::convert::Infallible;
use std::hash::Hash;
use tfuse_codegen::Isa;
use tfuse_ir::{Node, NodeId, Range, Value};
use tfuse_runtime::{Buffer, Caches, KernelId, Launch, Order, Site, Source, Storage};
use tfuse_tensor::{Dim, Error, Result, traced};

/// Each launch keeps its cluster's names, and a concatenation may have thousands of both.
const MAX_NAMED_NODES: usize = 32;

/// Adds one cluster's buffers and launches to the plan's last segment.
pub(crate) struct SegmentBuilder<'a, 'f> {
    planner: &'a mut Planner<'f>,
    isa: Isa,
    index: usize,
    source: NodeId,
    label: String,
    nodes: Vec<String>,
    /// The first request for a value that has no buffer.
    error: Option<Error>,
}

impl<'a, 'f> SegmentBuilder<'a, 'f> {
    pub(super) fn new(planner: &'a mut Planner<'f>, isa: Isa, cluster: &Node, outputs: &[Value]) -> Result<Self> {
        let (function, index) = (planner.function, planner.parts.segments.len() - 1);
        let mut nodes = Vec::new();
        function
            .walk_node(cluster, &mut |node| nodes.extend(node.origin.node().filter(|_| nodes.len() < MAX_NAMED_NODES)));
        let nodes = nodes.into_iter().unique().map(str::to_owned).collect();
        let (source, label) = (function.id_of(cluster), cluster.origin.to_string());
        let mut builder = Self { planner, isa, index, source, label, nodes, error: None };
        for &output in outputs {
            if builder.place(output).is_some() {
                continue;
            }
            let ty = function.ty(output);
            let buffer = builder.temporary(ty.dims()?.iter().product::<Dim>() * ty.dtype.size());
            builder.planner.parts.homes.insert(output, Home::Inside { segment: index, buffer });
        }
        Ok(builder)
    }

    pub(super) fn finish(self) -> Result<()> {
        self.error.map_or(Ok(()), Err)
    }

    pub(crate) fn isa(&self) -> Isa {
        self.isa
    }

    pub(crate) fn caches(&self) -> Caches {
        self.planner.caches
    }

    /// Where a value lies, under the shape of the value whose elements it shares, if that has been decided.
    pub(crate) fn place(&self, value: Value) -> Option<Place> {
        self.planner.parts.places.get(&self.planner.owner(value)).cloned()
    }

    /// The dense elements of a captured value, a constant or one of the cluster's outputs.
    pub(crate) fn buffer(&mut self, value: Value) -> Buffer {
        let owner = self.planner.owner(value);
        if let Some(&Home::Inside { segment, buffer }) = self.planner.parts.homes.get(&owner)
            && segment == self.index
        {
            return buffer;
        }
        match self.planner.source(owner) {
            Ok(source) => self.input(source),
            Err(error) => {
                self.error.get_or_insert(error);
                self.temporary(Dim::ZERO)
            }
        }
    }

    /// A buffer in the arena, which lives from the first launch that names it to the last.
    pub(crate) fn temporary(&mut self, bytes: Dim) -> Buffer {
        self.planner.add_buffer(Storage::Inner { bytes })
    }

    /// A constant made from `value` by `fill`, which is given zeroed bytes once the whole plan is known.
    pub(crate) fn packed(
        &mut self,
        value: Value,
        layout_key: impl Hash,
        bytes: usize,
        fill: impl FnOnce(&mut [u8]) + Send + 'static,
    ) -> Buffer {
        // Regions have their own values for one tensor, so its elements' address tells what is the same.
        let tensor = self.planner.function.constant(value);
        let elements = tensor.and_then(|tensor| Some((tensor.bytes().ok()?.as_ptr(), tensor.dtype(), tensor.shape())));
        let source = self.planner.parts.constants.pack((elements.ok_or(value), layout_key), bytes, Box::new(fill));
        self.input(source)
    }

    /// The kernel of this name and specification, generated if the plan does not have it yet.
    pub(crate) fn kernel(
        &mut self,
        name: &str,
        spec: impl Hash + Eq + 'static,
        generate: impl FnOnce() -> Vec<u8>,
    ) -> KernelId {
        self.planner.parts.kernels.get_or_add(name, spec, || {
            let Ok(code) = traced!("kernel", name = name, node = self.label; Ok::<_, Infallible>(generate()));
            code
        })
    }

    /// Appends a launch, which is labelled with the cluster's nodes.
    pub(crate) fn launch(&mut self, launch: Launch) {
        let launch = Launch { label: self.label.clone(), nodes: self.nodes.clone(), ..launch };
        let parts = &mut self.planner.parts;
        let launches = &mut parts.segments[self.index].launches;
        parts.sources.push((Site::Launch { segment: self.index, launch: launches.len() }, self.source));
        launches.push(launch);
    }

    /// Makes the launches from here to [`Self::close_blocks`] work on one block at a time, and returns that block.
    /// Inside another repeat it returns `None`, and they must work on everything at once.
    pub(crate) fn open_blocks(&mut self) -> Option<Range> {
        self.planner.parts.open_repeat.is_none().then(|| self.planner.open_repeat())
    }

    /// The blocks must be independent.
    pub(crate) fn close_blocks(&mut self, length: &Dim, step: usize) {
        self.planner.close_repeat(length, step, Order::Any);
    }

    fn input(&mut self, source: Source) -> Buffer {
        if let Some(&buffer) = self.planner.parts.inputs.get(&(self.index, source)) {
            return buffer;
        }
        let buffer = self.planner.add_buffer(Storage::Input(source));
        self.planner.parts.inputs.insert((self.index, source), buffer);
        buffer
    }
}
