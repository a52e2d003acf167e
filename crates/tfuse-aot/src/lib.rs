//! Internal to tfuse: compiling a model to an object file and a C header.
//!
//! ```text
//! graph ─ import for named sizes ─ passes ─ plan ─▶ image, weights and code ─▶ object
//!                                 └─▶ interface ─▶ header
//! ```

mod elf;
mod header;
mod identifiers;
mod interface;
mod shapes;
mod stored;
mod target;

pub use identifiers::Prefix;
pub use shapes::InputShape;
pub use target::Target;

use std::path::Path;
use tfuse_cpu::{Compiled, CpuPolicy};
use tfuse_format::Weights;
use tfuse_image::Image;
use tfuse_tensor::{Error, Result, traced};
use tfuse_tf::Graph;

pub struct Options {
    pub signature: Option<String>,
    pub tags: Option<Vec<String>>,
    pub feed: Option<Vec<String>>,
    pub fetch: Option<Vec<String>>,
    pub shapes: Vec<InputShape>,
    pub target: Target,
    pub prefix: Prefix,
}

pub struct Files {
    pub object: Vec<u8>,
    pub header: String,
    /// The version that was taken, if the path was a folder of numbered versions.
    pub version: Option<u64>,
}

pub fn compile(path: &Path, options: &Options) -> Result<Files> {
    let work = || {
        let mut graph = Graph::open(path, options.tags.as_deref(), Weights::Mapped)?;
        compiled(&mut graph, options).map_err(|error| error.at(graph.file().path.display()))
    };
    tfuse::internal::without_panic(work).map_err(Error::invalid).flatten()
}

fn compiled(graph: &mut Graph, options: &Options) -> Result<Files> {
    let Options { target, prefix, .. } = options;
    let shapes::Imported { endpoint, sizes, function } = shapes::import(graph, options)?;
    let function = traced!("optimize"; tfuse_opt::optimize(function, Some(&CpuPolicy(target.isa))))?;
    stored::refuse_faults(&function)?;
    let interface = interface::describe(&endpoint, sizes, &function)?;
    let Compiled { mut plan, host_nodes, .. } =
        traced!("plan"; tfuse_cpu::plan_for(&function, Some(target.isa), target.caches))?;

    let mut store = stored::Store::default();
    let constants = plan.constants.drain(..).map(|tensor| store.constant(&tensor)).collect::<Result<_>>()?;
    let host_steps = host_nodes.iter().map(|node| store.host_step(node)).collect::<Result<_>>()?;
    let (cpu, features) = (target.isa.name().to_owned(), target.isa.features().map(str::to_owned).collect());
    let image = Image { cpu, features, interface, plan, constants, host_steps };
    let object = traced!("write"; elf::object(target, prefix, &image, &store))?;
    Ok(Files { object, header: header::text(target, prefix, &image.interface), version: graph.file().version })
}
