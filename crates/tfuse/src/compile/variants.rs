//! The programs of one endpoint.
//!
//! The more a program may assume of its inputs' shapes, the better its code. So the first assumes much, and a call
//! that it cannot take compiles a more general one. The first that accepts a call always serves it, so that the same
//! input gives the same bits, whatever other calls came between.

use super::cache::Cache;
use super::pattern::Pattern;
use super::{Compiler, Program};
use itertools::izip;
use smallvec::SmallVec;
use std::sync::{Arc, OnceLock};
use tfuse_ir::{Function, Op};
use tfuse_tensor::{Result, TensorView};
use tfuse_tf::{Endpoint, Graph, Port};

/// The variants of a chain that may take dimensions to be equal.
const SHARING_VARIANTS: usize = 4;
/// The variants of a chain that may fix sizes. The one after them accepts every call.
const FIXING_VARIANTS: usize = 6;
/// The chains that an endpoint keeps beside the one for its declared ranks.
const OTHER_CHAINS: usize = 32;

/// The rank of each input, or `None` for one that is left to the graph.
type Ranks = Vec<Option<usize>>;

pub struct Variants {
    pub graph: Arc<Graph>,
    pub endpoint: Arc<Endpoint>,
    pub compiler: Compiler,
    declared: Option<Chain>,
    others: Cache<Chain, OTHER_CHAINS>,
}

/// Ever more general variants, for one set of ranks.
struct Chain {
    ranks: Ranks,
    narrower: [OnceLock<Variant>; FIXING_VARIANTS],
    open: OnceLock<Variant>,
}

struct Variant {
    pattern: Pattern,
    /// A failure is kept too, so that repeating a bad call compiles nothing.
    program: Result<Program>,
}

impl Chain {
    fn new(ranks: Ranks) -> Self {
        Self { ranks, narrower: Default::default(), open: OnceLock::new() }
    }
}

impl Variants {
    /// Compiles for the declared shapes, or where a rank or a number of channels is open, only checks that all the ops are supported.
    pub fn new(graph: Arc<Graph>, compiler: Compiler, endpoint: Endpoint) -> Result<Self> {
        let mut variants =
            Self { graph, endpoint: Arc::new(endpoint), compiler, declared: None, others: Cache::default() };
        variants.declared = variants.endpoint.with_supported_inputs(|is_fed| variants.prepare(is_fed))?;
        Ok(variants)
    }

    fn prepare(&self, is_fed: impl Fn(&Port) -> bool) -> Result<Option<Chain>> {
        let rank = |port: &Port| match &port.shape {
            _ if !is_fed(port) => Some(None),
            Some(shape) if !has_open_channels(shape) => Some(Some(shape.len())),
            _ => None,
        };
        let Some(ranks) = self.endpoint.inputs.iter().map(rank).collect() else {
            return self.import_unranked(&self.feeding(self.endpoint.inputs.iter().map(is_fed))).map(|_| None);
        };
        let chain = Chain::new(ranks);
        let first = chain.narrower[0].get_or_init(|| self.compile(&chain.ranks, self.declared_pattern(&chain.ranks)));
        first.program.as_ref().map_err(Clone::clone)?;
        Ok(Some(chain))
    }

    /// Gives `run` the program for a call, which takes the inputs that are there.
    pub fn with_program<T>(&self, inputs: &[Option<TensorView>], run: impl FnOnce(&Program) -> Result<T>) -> Result<T> {
        self.with_variant(inputs, |_, variant| run(variant.program.as_ref().map_err(Clone::clone)?))
    }

    /// The function that a call's program is made from.
    pub fn import_for(&self, inputs: &[Option<TensorView>]) -> Result<Function> {
        self.with_variant(inputs, |ranks, variant| self.import(ranks, variant.pattern.clone()).1)
    }

    fn with_variant<T>(
        &self,
        inputs: &[Option<TensorView>],
        work: impl FnOnce(&Ranks, &Variant) -> Result<T>,
    ) -> Result<T> {
        let ranks = || inputs.iter().map(|input| Some(input.as_ref()?.shape().len()));
        let fits = |chain: &Chain| ranks().eq(chain.ranks.iter().copied());
        let other;
        let chain = match &self.declared {
            Some(chain) if fits(chain) => chain,
            _ => {
                other = self.others.get_or_insert(fits, || Ok(Chain::new(ranks().collect())))?;
                &other
            }
        };
        let mut sizes = SmallVec::<[usize; 32]>::new();
        inputs.iter().flatten().for_each(|input| input.shape().iter().for_each(|&size| sizes.push(size)));
        work(&chain.ranks, self.accepting(chain, &sizes))
    }

    fn accepting<'c>(&self, chain: &'c Chain, sizes: &[usize]) -> &'c Variant {
        let mut previous: Option<&Variant> = None;
        for (position, slot) in chain.narrower.iter().enumerate() {
            let variant = slot.get_or_init(|| {
                let base =
                    previous.map_or_else(|| self.first_pattern(&chain.ranks, sizes), |variant| variant.pattern.clone());
                let pattern = base.widened(sizes);
                self.compile(&chain.ranks, if position < SHARING_VARIANTS { pattern } else { pattern.independent() })
            });
            if variant.pattern.accepts(sizes) {
                return variant;
            }
            previous = Some(variant);
        }
        chain.open.get_or_init(|| self.compile(&chain.ranks, self.declared_pattern(&chain.ranks).open()))
    }

    fn declared_shapes(&self, ranks: &Ranks) -> impl Iterator<Item = Vec<Option<usize>>> {
        izip!(&self.endpoint.inputs, ranks).filter_map(|(port, &rank)| {
            let rank = rank?;
            Some(port.shape.clone().filter(|shape| shape.len() == rank).unwrap_or_else(|| vec![None; rank]))
        })
    }

    fn declared_pattern(&self, ranks: &Ranks) -> Pattern {
        Pattern::declared(self.declared_shapes(ranks))
    }

    /// The declared shapes, with the channels that a first call brings.
    fn first_pattern(&self, ranks: &Ranks, sizes: &[usize]) -> Pattern {
        let mut end = 0;
        Pattern::declared(self.declared_shapes(ranks).map(|mut shape| {
            end += shape.len();
            if has_open_channels(&shape) {
                shape.pop();
                shape.push(Some(sizes[end - 1]));
            }
            shape
        }))
    }

    fn compile(&self, ranks: &Ranks, pattern: Pattern) -> Variant {
        let (pattern, function) = self.import(ranks, pattern);
        Variant { pattern, program: function.and_then(|function| self.compiler.compile(function)) }
    }

    /// Drops the pattern's equalities if they make the graph fail, as they do for `n` rows and `n + 1` row splits.
    fn import(&self, ranks: &Ranks, pattern: Pattern) -> (Pattern, Result<Function>) {
        let endpoint = self.feeding(ranks.iter().map(Option::is_some));
        let import = |pattern: &Pattern| {
            self.graph.import(&endpoint, &pattern.shapes(ranks.iter().copied().filter(Option::is_some)))
        };
        let (function, independent) = (import(&pattern), pattern.independent());
        if !may_succeed(&function) && independent != pattern {
            let general = import(&independent);
            if may_succeed(&general) {
                return (independent, general);
            }
        }
        (pattern, function)
    }

    /// The function that the first program is made from. An open rank stays open.
    pub fn import_as_declared(&self) -> Result<Function> {
        match &self.declared {
            Some(Chain { ranks, .. }) => self.import(ranks, self.declared_pattern(ranks)).1,
            None => self.import_unranked(&self.endpoint),
        }
    }

    /// The ranks and the pattern that [`Self::import_as_declared`] stands for, if it stands for a program.
    pub fn declared_shapes_served(&self) -> Option<(Ranks, Pattern)> {
        let Chain { ranks, narrower, .. } = self.declared.as_ref()?;
        Some((ranks.clone(), narrower[0].get()?.pattern.clone()))
    }

    fn import_unranked(&self, endpoint: &Endpoint) -> Result<Function> {
        let shapes = || endpoint.inputs.iter().map(|port| port.shape.clone());
        let pattern = Pattern::declared(shapes().flatten()).independent();
        self.graph.import(endpoint, &pattern.shapes(shapes().map(|shape| Some(shape?.len()))))
    }

    fn feeding(&self, is_fed: impl Iterator<Item = bool>) -> Endpoint {
        let inputs = izip!(&self.endpoint.inputs, is_fed).filter(|(_, is_fed)| *is_fed).map(|(port, _)| port.clone());
        Endpoint { inputs: inputs.collect(), ..Endpoint::clone(&self.endpoint) }
    }
}

/// The last axis of an image or a sequence seldom changes from call to call, and a convolution cannot be lowered without it.
fn has_open_channels(shape: &[Option<usize>]) -> bool {
    matches!(shape, [_, _, .., None])
}

pub fn may_succeed(function: &Result<Function>) -> bool {
    function
        .as_ref()
        .is_ok_and(|function| !function.body.nodes.iter().any(|&id| matches!(function[id].op, Op::Fail(_))))
}
