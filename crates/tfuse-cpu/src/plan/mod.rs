//! From a clustered function to a plan.

mod bands;
mod blocks;
mod constants;
mod joins;
mod kernels;
mod outline;
mod rows;
mod scan;
mod segment;
#[cfg(test)]
mod tests;

pub(crate) use segment::SegmentBuilder;

use crate::lower::Schedule;
use constants::Constants;
use joins::Destination;
use kernels::Kernels;
use rustc_hash::{FxHashMap, FxHashSet};
use tfuse_codegen::Isa;
use tfuse_ir::{Function, Node, NodeId, Op, Range, Strided, Value};
use tfuse_runtime::{
    Action, Block, Buffer, Caches, Definition, Extent, Operand, Order, Plan, Repeat, Segment, Site, Slot, Source, Step,
    Storage,
};
use tfuse_tensor::{Dim, Error, Result, Symbol, bail, traced};

pub struct Compiled {
    pub plan: Plan,
    /// What each of the plan's host steps runs, by its index.
    pub host_nodes: Vec<Node>,
    /// The function's node behind each host step and each launch.
    pub sources: Vec<(Site, NodeId)>,
    /// The size of its code and its packed weights.
    pub own_bytes: usize,
}

/// Generates the function's kernels and orders its steps. With no instruction set, it must have no clusters.
pub fn plan(function: &Function, isa: Option<Isa>) -> Result<Compiled> {
    plan_for(function, isa, Caches::native())
}

/// As [`plan`], for a processor with these caches.
pub fn plan_for(function: &Function, isa: Option<Isa>, caches: Caches) -> Result<Compiled> {
    plan_with(function, isa, caches, crate::lower::cluster)
}

type Lower = fn(&Function, &Node, Schedule, &mut SegmentBuilder) -> Result<()>;

fn plan_with(function: &Function, isa: Option<Isa>, caches: Caches, lower: Lower) -> Result<Compiled> {
    let mut planner = Planner { function, uses: function.use_counts(), isa, caches, lower, parts: Parts::default() };
    let body = planner.block(&function.body)?;
    let Parts { kernels, constants, segments, slot_count, host_nodes, sources, .. } = planner.parts;
    let (code, kernels) = kernels.finish();
    let own_bytes = code.len() + constants.packed_bytes();
    let (constants, symbol_count) = (traced!("pack weights"; constants.finish())?, repeat_symbols(function)[1] + 1);
    Ok(Compiled {
        plan: Plan { code, kernels, constants, segments, slot_count, symbol_count, body },
        host_nodes,
        sources,
        own_bytes,
    })
}

/// The symbols, after the function's own, that tell a repeat's launches their block.
fn repeat_symbols(function: &Function) -> [usize; 2] {
    [function.symbol_count(), function.symbol_count() + 1]
}

struct Planner<'a> {
    function: &'a Function,
    uses: Vec<u32>,
    isa: Option<Isa>,
    caches: Caches,
    lower: Lower,
    parts: Parts,
}

#[derive(Default)]
struct Parts {
    kernels: Kernels,
    constants: Constants,
    segments: Vec<Segment>,
    slot_count: usize,
    /// The first launch of the repeat that is being built. Repeats do not nest.
    open_repeat: Option<usize>,
    host_nodes: Vec<Node>,
    sources: Vec<(Site, NodeId)>,
    homes: FxHashMap<Value, Home>,
    /// The values of the last segment that have no dense buffer of their own, or that got it ahead of time.
    places: FxHashMap<Value, Place>,
    destinations: FxHashMap<Value, Destination>,
    /// For each result of a reshape, the value whose elements it shares.
    aliases: FxHashMap<Value, Value>,
    /// The buffer through which each segment reads each source.
    inputs: FxHashMap<(usize, Source), Buffer>,
}

#[derive(Clone, Copy)]
enum Home {
    Outside(Source),
    /// In a segment's arena, until something outside the segment asks for it.
    Inside {
        segment: usize,
        buffer: Buffer,
    },
}

/// Where a value lies in a buffer.
#[derive(Clone)]
pub(crate) struct Place {
    pub buffer: Buffer,
    pub layout: Strided,
    /// Whether only a part exists at a time, which stays in cache.
    pub is_cached: bool,
}

impl Planner<'_> {
    fn block(&mut self, block: &tfuse_ir::Block) -> Result<Block> {
        let params = self.definitions(&block.params, &block.defines);
        let mut steps = Vec::new();
        let (function, mut nodes) = (self.function, &block.nodes[..]);
        while let Some(&id) = nodes.first() {
            let at_node = |error: Error| error.at(&function[id].origin);
            let is_straight = |id: &&NodeId| matches!(function[**id].op, Op::Cluster | Op::Reshape(_) | Op::Const(_));
            let (scans, straight) = (self.repeatable_scans(nodes), nodes.iter().take_while(is_straight).count());
            match self.isa {
                Some(isa) if straight > 0 => self.straight(&nodes[..straight], isa, &mut steps)?,
                _ if !scans.is_empty() => self.repeat(&scans, &mut steps).map_err(at_node)?,
                _ => nodes[..straight.max(1)].iter().try_for_each(|&id| self.node(&function[id], &mut steps))?,
            }
            nodes = &nodes[straight.max(scans.len()).max(1)..];
        }
        Ok(Block::new(params, steps, self.operands(&block.results)?))
    }

    /// Plans clusters with nothing else to run between them, which therefore share a segment.
    fn straight(&mut self, nodes: &[NodeId], isa: Isa, steps: &mut Vec<Step>) -> Result<()> {
        let (function, stacks) = (self.function, self.stacks(nodes, isa));
        self.find_destinations(nodes)?;
        // A stack runs where its last layer stands.
        let waiting: FxHashSet<NodeId> = stacks.iter().flat_map(|stack| stack.members().rev().skip(1)).collect();
        let stacks: FxHashMap<_, _> =
            stacks.iter().filter_map(|stack| Some((stack.members().next_back()?, stack))).collect();
        let nodes: Vec<NodeId> = nodes.iter().copied().filter(|id| !waiting.contains(id)).collect();
        for mut nodes in nodes.chunk_by(|a, b| !stacks.contains_key(a) && !stacks.contains_key(b)) {
            while let Some(id) = nodes.first() {
                let chain = self.chain(nodes);
                match (stacks.get(id), &chain) {
                    (Some(stack), _) => self.in_bands(stack, steps)?,
                    (None, Some(chain)) => self.in_blocks(chain, isa, steps)?,
                    (None, None) => self.node(&function[*id], steps)?,
                }
                nodes = &nodes[chain.map_or(1, |chain| chain.nodes.len())..];
            }
        }
        self.parts.places.clear();
        self.parts.destinations.clear();
        Ok(())
    }

    fn node(&mut self, node: &Node, steps: &mut Vec<Step>) -> Result<()> {
        if node.op == Op::Cluster {
            return self.cluster(node, Schedule::Whole, steps);
        }
        self.step(node, steps).map_err(|error| error.at(&node.origin))
    }

    fn step(&mut self, node: &Node, steps: &mut Vec<Step>) -> Result<()> {
        let action = match (&node.op, &node.regions[..]) {
            (Op::Const(_), _) => return Ok(()),
            (Op::Reshape(_), _) => {
                self.parts.aliases.insert(node.outputs[0], self.owner(node.inputs[0]));
                return Ok(());
            }
            (Op::Case, branches) => {
                Action::Case(branches.iter().map(|branch| self.block(branch)).collect::<Result<_>>()?)
            }
            (Op::While, [condition, body]) => {
                Action::While { condition: self.block(condition)?, body: self.block(body)? }
            }
            (Op::Scan(scan), [body]) => {
                Action::Scan { trips: scan.trips.clone(), carried: scan.carried, body: self.block(body)? }
            }
            (_, []) => {
                self.parts.sources.push((Site::Host(self.parts.host_nodes.len()), self.function.id_of(node)));
                self.parts.host_nodes.push(node.clone());
                Action::Host(self.parts.host_nodes.len() - 1)
            }
            (op, regions) => bail!("{op:?} cannot have {} regions", regions.len()),
        };
        let inputs = self.operands(&node.inputs)?;
        steps.push(Step::new(action, inputs, self.definitions(&node.outputs, &node.defines), node.origin.to_string()));
        Ok(())
    }

    fn cluster(&mut self, node: &Node, schedule: Schedule, steps: &mut Vec<Step>) -> Result<()> {
        let (function, lower) = (self.function, self.lower);
        self.open_segment(node, steps);
        let placed = node.outputs.iter().try_for_each(|&output| self.place_in_whole(output));
        let lower = |segment: &mut SegmentBuilder| lower(function, node, schedule, segment);
        placed.and_then(|()| self.in_segment(node, &node.outputs, steps, lower)).map_err(|error| error.at(&node.origin))
    }

    /// Makes the steps end with a segment.
    fn open_segment(&mut self, node: &Node, steps: &mut Vec<Step>) {
        if !matches!(steps.last(), Some(Step { action: Action::Segment(_), .. })) {
            let action = Action::Segment(self.parts.segments.len());
            steps.push(Step::new(action, Vec::new(), Vec::new(), node.origin.to_string()));
            self.parts.segments.push(Segment::default());
        }
    }

    fn segment(&mut self) -> &mut Segment {
        self.parts.segments.last_mut().expect("a segment is open")
    }

    fn add_buffer(&mut self, storage: Storage) -> Buffer {
        let buffers = &mut self.segment().buffers;
        buffers.push(storage);
        Buffer(buffers.len() - 1)
    }

    /// Adds buffers for some values, and launches, to the segment with which the steps end or to a new one.
    fn in_segment(
        &mut self,
        node: &Node,
        values: &[Value],
        steps: &mut Vec<Step>,
        build: impl FnOnce(&mut SegmentBuilder) -> Result<()>,
    ) -> Result<()> {
        let isa = self.isa.ok_or_else(|| Error::unsupported("tfuse generates no code for this processor"))?;
        self.open_segment(node, steps);
        let mut builder = SegmentBuilder::new(self, isa, node, values)?;
        build(&mut builder)?;
        builder.finish()
    }

    /// Starts a repeat in the last segment, and returns the block that its launches are to work on.
    fn open_repeat(&mut self) -> Range {
        self.parts.open_repeat = self.parts.segments.last().map(|segment| segment.launches.len());
        let [start, size] = repeat_symbols(self.function).map(|index| Symbol { index: index as u32, signed: false });
        Range::new(start, size)
    }

    fn close_repeat(&mut self, length: &Dim, step: usize, order: Order) {
        if let Some((first, segment)) = self.parts.open_repeat.take().zip(self.parts.segments.last_mut()) {
            let (launches, symbols) = (first..segment.launches.len(), repeat_symbols(self.function));
            segment.repeats.push(Repeat { launches, symbols, length: length.clone(), step, order });
        }
    }

    fn owner(&self, value: Value) -> Value {
        self.parts.aliases.get(&value).copied().unwrap_or(value)
    }

    fn new_slot(&mut self, value: Value) -> Slot {
        let slot = Slot(self.parts.slot_count);
        self.parts.slot_count += 1;
        self.parts.homes.insert(value, Home::Outside(Source::Slot(slot)));
        slot
    }

    fn definitions(&mut self, values: &[Value], defines: &[Symbol]) -> Vec<Definition> {
        let mut undefined: FxHashSet<Symbol> = defines.iter().copied().collect();
        let mut extent = |dim: &Dim| match dim.as_symbol() {
            Some(symbol) if undefined.remove(&symbol) => Extent::Defines(symbol.index as usize),
            _ => Extent::Equals(dim.clone()),
        };
        let definition = |&value: &Value| {
            let ty = self.function.ty(value);
            let shape = ty.shape.as_ref().map(|shape| shape.iter().map(&mut extent).collect());
            Definition::new(self.new_slot(value), ty.dtype, shape)
        };
        values.iter().map(definition).collect()
    }

    fn operands(&mut self, values: &[Value]) -> Result<Vec<Operand>> {
        let operand = |&value: &Value| {
            let owner = self.owner(value);
            let shape = if owner == value { None } else { Some(self.function.ty(value).dims()?.to_vec()) };
            Ok(Operand::new(self.source(owner)?, shape))
        };
        values.iter().map(operand).collect()
    }

    /// Where steps find a value that is no alias.
    fn source(&mut self, value: Value) -> Result<Source> {
        match (self.parts.homes.get(&value).copied(), self.function.constant(value)) {
            (Some(Home::Outside(source)), _) => Ok(source),
            (Some(Home::Inside { segment, buffer }), _) => {
                let (ty, slot) = (self.function.ty(value), self.new_slot(value));
                let output = Storage::Output { slot, dtype: ty.dtype, shape: ty.dims()?.to_vec() };
                self.parts.segments[segment].buffers[buffer.0] = output;
                Ok(Source::Slot(slot))
            }
            (None, Some(tensor)) => {
                let source = self.parts.constants.add(tensor.clone());
                self.parts.homes.insert(value, Home::Outside(source));
                Ok(source)
            }
            (None, None) => bail!("{value:?} is used where it is not defined"),
        }
    }
}
