//! Reading functions from text.

use super::cursor::Cursor;
use crate::{Block, Contents, Function, Node, NodeId, Op, Origin, Type, Value};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tfuse_tensor::{Dim, Error, MAX_RANK, Result, Symbol, bail, ensure};

/// Above what the builder allows, with room for clusters.
const MAX_NESTING: usize = 160;
const MAX_CALLERS: usize = 1024;
/// Tables are indexed by symbol.
const MAX_SYMBOLS: usize = 1 << 22;

/// Reads the text that `Display` writes. The function is as written: see [`crate::verify`].
pub fn parse(text: &str) -> Result<Function> {
    parse_with_offset(text).map_err(|(offset, error)| {
        let read = &text[..offset];
        let (line, column) = (read.split('\n').count(), read.chars().rev().take_while(|&c| c != '\n').count() + 1);
        error.at(format_args!("line {line}, column {column}"))
    })
}

/// As [`parse`], with a fault's offset beside its message.
pub fn parse_with_offset(text: &str) -> Result<Function, (usize, Error)> {
    let mut parser = Parser {
        text: Cursor { rest: text },
        function: Function::default(),
        values: FxHashMap::default(),
        defined: FxHashSet::default(),
    };
    parser.body().map_err(|error| (text.len() - parser.text.rest.len(), error))?;
    Ok(parser.function)
}

type Name<'a> = (&'a str, Cursor<'a>);

struct Parser<'a> {
    text: Cursor<'a>,
    function: Function,
    /// The values in scope.
    values: FxHashMap<&'a str, Value>,
    defined: FxHashSet<Symbol>,
}

impl<'a> Parser<'a> {
    fn body(&mut self) -> Result<()> {
        self.function.body = self.block(0)?;
        self.text.skip_blanks();
        ensure!(self.text.rest.is_empty(), "expected the end of the text");
        Ok(())
    }

    fn fault_at(&mut self, place: Cursor<'a>, error: Error) -> Error {
        self.text = place;
        error
    }

    fn block(&mut self, depth: usize) -> Result<Block> {
        ensure!(depth <= MAX_NESTING, "regions are nested more than {MAX_NESTING} deep");
        self.text.expect("fn")?;
        self.text.expect("(")?;
        let param = |text: &mut Cursor<'a>| Ok((text.name()?, text.expect(":").and_then(|()| read_type(text))?));
        let (mut names, types): (Vec<_>, Vec<_>) = self.text.list_until(")", param)?.into_iter().unzip();
        let defines = self.defines(&types)?;
        let params = types.into_iter().map(|ty| self.function.new_param(ty)).collect_vec();
        self.bind(&names, &params)?;

        self.text.expect("{")?;
        let mut nodes = Vec::new();
        while !self.text.eat("return") {
            ensure!(!self.text.sees("}"), "expected `return`");
            nodes.push(self.node(depth, &mut names)?);
        }
        let results = self.text.list_until("}", Cursor::name)?;
        let results = self.look_up(&results)?;
        for (name, _) in names {
            self.values.remove(name);
        }
        Ok(Block { params, defines, nodes, results })
    }

    /// Reads a node, and adds the names of its outputs to those of the block.
    fn node(&mut self, depth: usize, block_names: &mut Vec<Name<'a>>) -> Result<NodeId> {
        let names = if self.text.sees("%") { self.text.list_until("=", Cursor::name)? } else { Vec::new() };
        self.text.skip_blanks();
        let place = self.text;
        let op: Op = self.text.ron()?;
        self.make_room_for(op.dims())?;
        let mut node = Node::new(op, &self.inputs()?, Origin::default());
        while self.text.sees("fn") {
            node.regions.push(self.block(depth + 1)?);
        }
        let types = if self.text.eat(":") { Ok(self.text.list(read_type)?) } else { self.infer(&node) };
        let types = types.map_err(|error| self.fault_at(place, error))?;
        if types.len() != names.len() {
            let message = format!("the node has {} names for {} result types", names.len(), types.len());
            return Err(self.fault_at(place, Error::invalid(message)));
        }
        node.defines = self.defines(&types)?;
        node.origin = self.origin()?;
        let id = self.function.new_node(node, types);
        self.bind(&names, &self.function[id].outputs.clone())?;
        block_names.extend(names);
        Ok(id)
    }

    fn inputs(&mut self) -> Result<Vec<Value>> {
        let start = self.text;
        let names = if self.text.sees("%") { self.text.list(Cursor::name)? } else { Vec::new() };
        // Names before `=` are the outputs of the next node.
        if self.text.sees("=") {
            self.text = start;
            return Ok(Vec::new());
        }
        self.look_up(&names)
    }

    fn infer(&self, node: &Node) -> Result<Vec<Type>> {
        let inputs = node.inputs.iter().map(|&input| self.function.ty(input)).collect_vec();
        Ok(node.op.infer(&inputs)?.into_iter().collect())
    }

    fn look_up(&mut self, names: &[Name<'a>]) -> Result<Vec<Value>> {
        let look_up = |&(name, place): &Name<'a>| match self.values.get(name) {
            Some(&value) => Ok(value),
            None => Err(self.fault_at(place, Error::invalid(format_args!("%{name} is not defined here")))),
        };
        names.iter().map(look_up).collect()
    }

    fn bind(&mut self, names: &[Name<'a>], values: &[Value]) -> Result<()> {
        for (&(name, place), &value) in names.iter().zip(values) {
            if self.values.insert(name, value).is_some() {
                return Err(self.fault_at(place, Error::invalid(format_args!("%{name} is already defined"))));
            }
        }
        Ok(())
    }

    /// The symbols that are listed, or else the new ones that stand alone in the types.
    fn defines(&mut self, types: &[Type]) -> Result<Vec<Symbol>> {
        self.make_room_for(types.iter().flat_map(Type::all_dims))?;
        if !self.text.eat("defines") {
            let dims = types.iter().flat_map(|ty| ty.shape.iter().flat_map(|shape| shape.iter()));
            return Ok(dims.filter_map(Dim::as_symbol).filter(|&symbol| self.defined.insert(symbol)).collect());
        }
        let dims = self.text.list(Cursor::dim)?;
        self.make_room_for(&dims)?;
        let Some(symbols) = dims.iter().map(Dim::as_symbol).collect::<Option<Vec<_>>>() else {
            bail!("only symbols can be defined, not {dims:?}");
        };
        self.defined.extend(&symbols);
        Ok(symbols)
    }

    fn make_room_for<'d>(&mut self, dims: impl IntoIterator<Item = &'d Dim>) -> Result<()> {
        let mut last = None;
        dims.into_iter().for_each(|dim| dim.for_each_symbol(&mut |symbol| last = last.max(Some(symbol.index))));
        let Some(last) = last.map(|index| index as usize) else { return Ok(()) };
        ensure!(last < MAX_SYMBOLS, "symbols are numbered below {MAX_SYMBOLS}");
        while self.function.symbol_count() <= last {
            self.function.new_symbol(false);
        }
        Ok(())
    }

    fn origin(&mut self) -> Result<Origin> {
        let path: Vec<(String, String)> = if self.text.eat("from") { self.text.ron()? } else { Vec::new() };
        ensure!(path.len() <= MAX_CALLERS, "an origin has at most {MAX_CALLERS} callers");
        Ok(path.iter().rfold(Origin::default(), |caller, (node, op)| Origin::new(node, op, &caller)))
    }
}

fn read_type(text: &mut Cursor) -> Result<Type> {
    let mut ty = Type::unranked(text.ron()?);
    text.expect("[")?;
    if text.eat("*") {
        text.expect("]")?;
    } else {
        let shape = text.list_until("]", Cursor::dim)?;
        ensure!(shape.len() <= MAX_RANK, "a tensor has at most {MAX_RANK} dimensions");
        ty.shape = Some(shape.into());
    }
    if text.eat("<!>") {
        ty.contents = Contents::Nothing;
    } else if text.eat("<") {
        let dim = |text: &mut Cursor| if text.eat("?") { Ok(None) } else { text.dim().map(Some) };
        ty.contents = Contents::Shaped(text.list_until(">", dim)?.into());
    }
    Ok(ty)
}
