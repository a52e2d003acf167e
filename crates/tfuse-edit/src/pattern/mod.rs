//! Patterns over nodes. docs/workbench.md has their syntax.

mod parse;

pub use parse::SyntaxError;

use crate::attributes::{is_spelled, text};
use crate::body::{Edge, Links};
use crate::document::{Document, Ops};
use crate::nodes::{Node, attribute};
use itertools::{Itertools, izip};
use regex::Regex;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use tfuse_format::proto::attr_value::Value;

#[derive(Clone)]
pub struct Pattern {
    text: String,
    root: Term,
}

#[derive(Clone)]
enum Term {
    All(Vec<Term>),
    Any(Vec<Term>),
    Not(Box<Term>),
    /// A name, an op, a device or an attribute.
    Has(String),
    Equals {
        field: String,
        spelling: String,
        glob: Regex,
    },
    Contains {
        field: String,
        regex: Regex,
    },
    /// All the data inputs, in order. `None` stands for any number of them.
    Inputs(Vec<Option<Input>>),
    ControlInput(Box<Term>),
}

#[derive(Clone)]
struct Input {
    source: Term,
    output: Option<usize>,
}

/// A node that a pattern found.
#[derive(Serialize)]
pub struct Match {
    pub name: String,
    pub op: String,
    /// `None` for the graph itself.
    pub function: Option<String>,
    pub inputs: Vec<String>,
    pub device: String,
    pub attributes: BTreeMap<String, String>,
}

impl Document {
    pub fn find(&self, pattern: &Pattern) -> Vec<Match> {
        let (ops, mut matches) = (self.ops(), Vec::new());
        for (function, nodes) in self.bodies() {
            let found = izip!(nodes, pattern.marks(nodes, &ops)).filter(|(_, is_match)| *is_match);
            matches.extend(found.map(|(node, _)| Match {
                name: node.name.clone(),
                op: node.op.clone(),
                function: function.map(str::to_owned),
                inputs: node.input.clone(),
                device: node.device.clone(),
                attributes:
                    node.attr.iter().filter_map(|(key, it)| Some((key.clone(), text(it.value.as_ref()?)))).collect(),
            }));
        }
        matches
    }
}

impl Pattern {
    /// Whether each node matches. Each term is tried once on each node, however they nest.
    pub(crate) fn marks(&self, nodes: &[Node], ops: &Ops) -> Vec<bool> {
        let mut marks = Matcher { nodes, links: Links::new(nodes, ops), ops }.marks(&self.root);
        marks.pop();
        marks
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

struct Matcher<'a> {
    nodes: &'a [Node],
    links: Links,
    ops: &'a Ops,
}

impl Matcher<'_> {
    /// One for each node, and a last one for a function's arguments, which have nothing but match `*`.
    fn marks(&self, term: &Term) -> Vec<bool> {
        let count = self.nodes.len();
        let each = |test: &dyn Fn(usize) -> bool| (0..count).map(test).chain([false]).collect_vec();
        let combined = |terms: &[Term], start: bool| {
            let combine = |marks: Vec<bool>, term| {
                izip!(marks, self.marks(term)).map(|(a, b)| if start { a && b } else { a || b }).collect()
            };
            terms.iter().fold(vec![start; count + 1], combine)
        };
        let source = |edge: &Edge| edge.source.unwrap_or(count);
        match term {
            Term::All(terms) => combined(terms, true),
            Term::Any(terms) => combined(terms, false),
            Term::Not(term) => self.marks(term).into_iter().map(|mark| !mark).collect(),
            Term::Has(field) => each(&|node| self.field(node, field).is_some()),
            Term::Equals { field, spelling, glob } => each(&|node| match self.field(node, field) {
                Some(value @ (Value::S(_) | Value::Func(_))) => glob.is_match(&text(&value)),
                value => value.is_some_and(|value| is_spelled(&value, spelling)),
            }),
            Term::Contains { field, regex } => {
                each(&|node| self.field(node, field).is_some_and(|value| regex.is_match(&text(&value))))
            }
            Term::ControlInput(term) => {
                let marks = self.marks(term);
                each(&|node| self.links.inputs[node].iter().any(|edge| edge.output.is_none() && marks[source(edge)]))
            }
            Term::Inputs(inputs) => {
                let inputs =
                    inputs.iter().map(|it| it.as_ref().map(|it| (self.marks(&it.source), it.output))).collect_vec();
                each(&|node| {
                    let edges = self.links.inputs[node].iter().filter(|edge| edge.output.is_some()).collect_vec();
                    // Whether the inputs so far can have taken each number of edges.
                    let mut can_take = (0..=edges.len()).map(|taken| taken == 0).collect_vec();
                    for input in &inputs {
                        let fits = |edge: &Edge| {
                            input
                                .as_ref()
                                .is_some_and(|(marks, it)| marks[source(edge)] && it.or(edge.output) == edge.output)
                        };
                        can_take = match (input, can_take.iter().position(|&can| can)) {
                            (None, Some(least)) => (0..=edges.len()).map(|taken| taken >= least).collect(),
                            _ => [false]
                                .into_iter()
                                .chain(izip!(can_take, &edges).map(|(can, it)| can && fits(it)))
                                .collect(),
                        };
                    }
                    can_take[edges.len()]
                })
            }
        }
    }

    /// An attribute that a node leaves out has its default.
    fn field(&self, node: usize, field: &str) -> Option<Value> {
        let node = &self.nodes[node];
        let own = match field {
            "name" => &node.name,
            "op" => &node.op,
            "device" => &node.device,
            _ => return attribute(node, field).or_else(|| self.ops.typed(node)?.default(field)).cloned(),
        };
        (!own.is_empty()).then(|| Value::S(own.clone().into()))
    }
}
