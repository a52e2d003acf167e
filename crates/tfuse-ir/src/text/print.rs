//! Writing functions as text.

use super::notation;
use crate::{Block, Contents, Function, Node, NodeId, Op, Origin, Type, Value};
use itertools::Itertools;
use ron::ser::PrettyConfig;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cell::RefCell;
use std::fmt::{self, Display, Formatter, Write};
use tfuse_tensor::{Dim, Symbol};

/// How many bytes of a literal or a host op the alternate format shows.
const SHOWN_BYTES: usize = 120;

fn write_ron(out: impl Write, value: &impl Serialize) -> fmt::Result {
    let one_line = PrettyConfig::new().compact_arrays(true).compact_structs(true).compact_maps(true);
    notation().to_writer_pretty(out, value, one_line).map_err(|_| fmt::Error)
}

/// Takes text until it has no room, and then fails, which stops the serialiser.
struct Limited(String);

impl Write for Limited {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fitting = text.floor_char_boundary(SHOWN_BYTES - self.0.len());
        self.0.push_str(&text[..fitting]);
        if fitting == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !f.alternate() || !matches!(self, Op::Const(_) | Op::Host(_) | Op::Late(_)) {
            return write_ron(f, self);
        }
        let mut head = Limited(String::new());
        let ending = if write_ron(&mut head, self).is_ok() { "" } else { " ...)" };
        write!(f, "{}{ending}", head.0)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_ron(&mut *f, &self.dtype)?;
        match &self.shape {
            Some(shape) => write!(f, "[{}]", shape.iter().format(", "))?,
            None => f.write_str("[*]")?,
        }
        let contents = match &self.contents {
            Contents::Nothing => return f.write_str("<!>"),
            Contents::Shaped(shape) => shape,
            Contents::Unknown => return Ok(()),
        };
        write!(f, "<{}>", contents.iter().map(|dim| dim.as_ref().map_or("?".into(), Dim::to_string)).format(", "))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Printer { function: self, f, numbers: FxHashMap::default(), line_nodes: None }.block(&self.body, 0)
    }
}

impl Function {
    /// The lines of the alternate format. In the place of its origin, each has the node that starts on it.
    pub fn lines(&self) -> Vec<(String, Option<&Node>)> {
        let line_nodes = RefCell::new(vec![None]);
        let print = |f: &mut Formatter<'_>| {
            Printer { function: self, f, numbers: FxHashMap::default(), line_nodes: Some(&line_nodes) }
                .block(&self.body, 0)
        };
        let text = format!("{:#}", fmt::from_fn(print));
        text.lines().map(str::to_owned).zip(line_nodes.take().into_iter().map(|id| Some(&self[id?]))).collect()
    }
}

struct Printer<'a, 'f> {
    function: &'a Function,
    f: &'a mut Formatter<'f>,
    /// Values are numbered as they appear, so that the text does not depend on the function's tables.
    numbers: FxHashMap<Value, usize>,
    line_nodes: Option<&'a RefCell<Vec<Option<NodeId>>>>,
}

impl Printer<'_, '_> {
    fn name(&mut self, value: Value) -> String {
        let next = self.numbers.len();
        format!("%{}", self.numbers.entry(value).or_insert(next))
    }

    /// Writes nothing where there are no values.
    fn values(&mut self, before: &str, values: &[Value], after: &str) -> fmt::Result {
        let names = values.iter().map(|&value| self.name(value)).join(", ");
        if values.is_empty() { Ok(()) } else { write!(self.f, "{before}{names}{after}") }
    }

    fn defines(&mut self, symbols: &[Symbol]) -> fmt::Result {
        if symbols.is_empty() { Ok(()) } else { write!(self.f, " defines {}", symbols.iter().format(", ")) }
    }

    fn new_line(&mut self, depth: usize, node: Option<NodeId>) -> fmt::Result {
        self.line_nodes.inspect(|nodes| nodes.borrow_mut().push(node));
        write!(self.f, "\n{}", "  ".repeat(depth))
    }

    fn block(&mut self, block: &Block, depth: usize) -> fmt::Result {
        let function = self.function;
        let params =
            block.params.iter().map(|&param| format!("{}: {}", self.name(param), function.ty(param))).join(", ");
        write!(self.f, "fn({params})")?;
        self.defines(&block.defines)?;
        self.f.write_str(" {")?;
        for &id in &block.nodes {
            self.new_line(depth + 1, Some(id))?;
            self.node(&function[id], depth + 1)?;
        }
        self.new_line(depth + 1, None)?;
        self.f.write_str("return")?;
        self.values(" ", &block.results, "")?;
        self.new_line(depth, None)?;
        self.f.write_str("}")
    }

    fn node(&mut self, node: &Node, depth: usize) -> fmt::Result {
        self.values("", &node.outputs, " = ")?;
        node.op.fmt(self.f)?;
        self.values(" ", &node.inputs, "")?;
        for region in &node.regions {
            self.f.write_str(" ")?;
            self.block(region, depth)?;
        }
        if !node.outputs.is_empty() {
            write!(self.f, " : {}", node.outputs.iter().map(|&output| self.function.ty(output)).format(", "))?;
        }
        self.defines(&node.defines)?;
        self.origin(&node.origin)
    }

    fn origin(&mut self, origin: &Origin) -> fmt::Result {
        let callers = std::iter::successors(Some(origin), |origin| origin.caller());
        let path = callers.filter_map(|origin| origin.node().zip(origin.op())).collect_vec();
        if path.is_empty() || self.line_nodes.is_some() {
            return Ok(());
        }
        self.f.write_str(" from ")?;
        write_ron(&mut *self.f, &path)
    }
}
