//! What `explain`'s page shows, as data. Its parts refer to each other by position.

mod graph;

use anyhow::Result;
use graph::{Graph, Unit};
use itertools::Itertools;
use serde::Serialize;
use std::collections::HashMap;
use std::io::Write;
use tfuse::internal::{self, Peak, Staged, Timing};
use tfuse::{Model, Tensor};
use tfuse_ir::Origin;
use tfuse_opt::{Optimized, RemarkKind};
use tfuse_runtime::Site;

const PAGE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/style.css");
const SCRIPTS: [&str; 5] = [
    include_str!("page/common.js"),
    include_str!("page/graph.js"),
    include_str!("page/memory.js"),
    include_str!("page/lists.js"),
    include_str!("page/details.js"),
];

pub struct Measured<'a> {
    pub timings: Vec<Timing>,
    pub peak: Option<Peak>,
    pub inputs: &'a [(String, Tensor)],
}

#[derive(Serialize)]
pub struct Report {
    title: String,
    summary: Vec<String>,
    nodes: Vec<SourceNode>,
    units: Vec<Unit>,
    steps: Vec<Step>,
    buffers: Vec<Buffer>,
    passes: Vec<Pass>,
    kernels: Vec<Kernel>,
}

/// A node of TensorFlow's.
#[derive(Serialize)]
struct SourceNode {
    name: String,
    op: String,
    callers: Vec<String>,
}

#[derive(Default)]
struct SourceNodes {
    all: Vec<SourceNode>,
    positions: HashMap<(String, String), usize>,
}

/// A launch or a host op. Those that ran come first, in order.
#[derive(Serialize)]
struct Step {
    unit: Option<usize>,
    kernel: Option<usize>,
    runs: u64,
    ms: Option<f64>,
    estimated_ms: Option<f64>,
    flops: u64,
    bytes: u64,
}

#[derive(Serialize)]
struct Buffer {
    offset: usize,
    bytes: usize,
    steps: [usize; 2],
}

#[derive(Serialize)]
struct Pass {
    name: &'static str,
    /// Each with its source node. `None` if they are those of the pass before.
    lines: Option<Vec<(String, Option<usize>)>>,
    fired: Vec<(&'static str, Option<usize>)>,
    not_fused: Vec<(&'static str, Option<usize>)>,
}

#[derive(Serialize)]
struct Kernel {
    name: String,
    assembly: String,
}

impl SourceNodes {
    fn position(&mut self, origin: &Origin) -> Option<usize> {
        let (name, op) = (origin.node()?.to_owned(), origin.op()?.to_owned());
        Some(*self.positions.entry((name.clone(), op.clone())).or_insert_with(|| {
            let callers = std::iter::successors(origin.caller(), |it| it.caller()).filter_map(Origin::node);
            self.all.push(SourceNode { name, op, callers: callers.map(str::to_owned).collect() });
            self.all.len() - 1
        }))
    }
}

impl Report {
    pub fn new(model: &Model, staged: &Staged, measured: Result<Measured, String>) -> Self {
        let mut nodes = SourceNodes::default();
        let mut passes = staged.stages.iter().map(|(name, it)| Pass::new(name, it, &mut nodes)).collect_vec();
        for position in (1..passes.len()).rev() {
            if passes[position].lines == passes[position - 1].lines {
                passes[position].lines = None;
            }
        }
        let graph = Graph::new(model, staged, &mut nodes);
        let (steps, buffers) = steps(staged, &graph, measured.as_ref().ok());
        let threads = internal::threads(model.default_signature());
        let mut summary =
            vec![format!("{}, {threads} thread(s)", staged.isa.map_or("no generated code", |isa| isa.name()))];
        match measured {
            Ok(it) => {
                summary.extend(it.inputs.iter().map(|(name, it)| format!("{name}: {}{:?}", it.dtype(), it.shape())))
            }
            Err(reason) => summary.push(reason),
        }
        let kernel = |kernel: &tfuse_runtime::Kernel| Kernel {
            name: kernel.name.clone(),
            assembly: staged.isa.map(|isa| isa.disassemble(&staged.plan.code[kernel.offset..])).unwrap_or_default(),
        };
        let (title, kernels) =
            (internal::path(model).display().to_string(), staged.plan.kernels.iter().map(kernel).collect());
        Self { title, summary, nodes: nodes.all, units: graph.units, steps, buffers, passes, kernels }
    }

    pub fn write_page(&self, out: &mut impl Write) -> Result<()> {
        // With no `<` in it, nothing in the data can end its element. The scripts then only ever make text of it.
        let data = serde_json::to_string(self)?.replace('<', "\\u003c");
        let page = PAGE.replacen("/* style */", STYLE, 1).replacen("/* scripts */", &SCRIPTS.concat(), 1);
        Ok(out.write_all(page.replacen("/* data */", &data, 1).as_bytes())?)
    }
}

impl Pass {
    fn new(name: &'static str, stage: &Optimized, nodes: &mut SourceNodes) -> Self {
        let lines = stage.function.lines().into_iter();
        let lines =
            Some(lines.map(|(text, node)| (text, node.and_then(|node| nodes.position(&node.origin)))).collect());
        let [fired, not_fused] = [RemarkKind::Fired, RemarkKind::NotFused].map(|kind| {
            let remarks = stage.remarks.iter().filter(|remark| remark.kind == kind);
            remarks.map(|remark| (remark.text, nodes.position(&remark.origin))).collect()
        });
        Self { name, lines, fired, not_fused }
    }
}

fn steps(staged: &Staged, graph: &Graph, measured: Option<&Measured>) -> (Vec<Step>, Vec<Buffer>) {
    let timings = measured.map_or(&[][..], |measured| &measured.timings);
    let order: HashMap<Site, usize> = timings.iter().map(|timing| timing.site).zip(0..).collect();
    let sources = staged.sources.iter().sorted_by_key(|(site, _)| order.get(site).copied().unwrap_or(usize::MAX));
    let step = |&(site, node): &(Site, _)| {
        let timing = order.get(&site).map(|&position| &timings[position]);
        let kernel = match site {
            Site::Launch { segment, launch } => Some(staged.plan.segments[segment].launches[launch].kernel.0),
            Site::Host(_) => None,
        };
        let estimate = timing.zip(measured.and_then(|it| it.peak)).filter(|_| kernel.is_some());
        let [runs, flops, bytes] = timing.map_or([0; 3], |it| [it.runs, it.flops, it.bytes]);
        let estimated_ms = estimate.map(|(it, peak)| it.estimated_cycles as f64 / peak.cycles_per_second * 1e3);
        let ms = timing.map(|timing| timing.time.as_secs_f64() * 1e3);
        Step { unit: graph.unit_of(node), kernel, runs, ms, estimated_ms, flops, bytes }
    };
    let mut buffers = Vec::new();
    for (first, timing) in timings.iter().enumerate() {
        let Site::Launch { segment, .. } = timing.site else { continue };
        buffers.extend(timing.buffers.iter().map(|held| {
            let last = order.get(&Site::Launch { segment, launch: held.launches[1] });
            Buffer {
                offset: held.offset,
                bytes: held.bytes,
                steps: [first, last.map_or(first, |&last| last.max(first))],
            }
        }));
    }
    (sources.map(step).collect(), buffers)
}
