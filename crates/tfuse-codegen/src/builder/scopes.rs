//! The blocks being built: where each new instruction goes, and which earlier ones it may reuse.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ir::{
    self, Address, Block, Class, Definition, Instruction, Op, Operands, Origin, ScalarOp, Statement, Value,
};

/// Few kernels have more.
const USUAL_VALUES: usize = 768;

struct Scope {
    id: usize,
    /// The number of loops around the statements.
    level: usize,
    block: Block,
}

pub struct Scopes {
    /// Outermost first.
    open: Vec<Scope>,
    /// By scope id, its place in `open` until it closes.
    depths: Vec<Option<usize>>,
    definitions: Vec<Definition>,
    /// By value, the id of its scope.
    owners: Vec<usize>,
    /// The latest value for each hash of an origin.
    numbering: FxHashMap<u64, Value>,
}

impl Scopes {
    pub fn new() -> Scopes {
        let mut scopes = Scopes {
            open: vec![Scope { id: 0, level: 0, block: Block::new() }],
            depths: vec![Some(0)],
            definitions: Vec::with_capacity(USUAL_VALUES),
            owners: Vec::with_capacity(USUAL_VALUES),
            numbering: FxHashMap::with_capacity_and_hasher(USUAL_VALUES, FxBuildHasher),
        };
        for _ in ir::PARAMETERS {
            scopes.opaque(Class::Scalar);
        }
        scopes
    }

    pub fn finish(mut self) -> (Vec<Definition>, Block) {
        let body = self.close();
        (self.definitions, body)
    }

    pub fn open(&mut self, is_loop: bool) {
        let scope = Scope { id: self.depths.len(), level: self.level() + usize::from(is_loop), block: Block::new() };
        self.depths.push(Some(self.open.len()));
        self.open.push(scope);
    }

    pub fn close(&mut self) -> Block {
        let scope = self.open.pop().expect("every close follows an open");
        self.depths[scope.id] = None;
        scope.block
    }

    /// The innermost open block.
    pub fn block(&mut self) -> &mut Block {
        let depth = self.innermost();
        &mut self.open[depth].block
    }

    pub fn definition(&self, value: Value) -> &Definition {
        &self.definitions[value.index()]
    }

    /// The number of open loops.
    pub fn level(&self) -> usize {
        self.open[self.innermost()].level
    }

    /// The number of loops around the definition of `value`.
    pub fn level_of(&self, value: Value) -> usize {
        self.open[self.depth_of(value)].level
    }

    pub fn assert_visible(&self, value: Value) {
        self.depth_of(value);
    }

    /// A new value of the innermost scope, about which nothing is known.
    pub fn opaque(&mut self, class: Class) -> Value {
        self.define(self.innermost(), class, Origin::Opaque)
    }

    /// A constant or an argument: visible everywhere, and defined by no instruction.
    pub fn leaf(&mut self, class: Class, origin: Origin) -> Value {
        self.numbered(0, class, origin).0
    }

    /// The value of a pure op: an earlier one if visible, or else a new one outside the loops it does not depend on.
    pub fn pure(&mut self, op: Op, operands: &[Value]) -> Value {
        let level = operands.iter().map(|&operand| self.level_of(operand)).max().unwrap_or(0);
        let may_trap = matches!(op, Op::Scalar(ScalarOp::Div | ScalarOp::Rem));
        let depth = self.open.partition_point(|scope| may_trap || scope.level <= level) - 1;
        let class = op.result_class().expect("a pure op has a result");
        let operands = Operands::from_slice(operands);
        let (result, is_new) = self.numbered(depth, class, Origin::Pure(op, operands.clone()));
        if is_new {
            let instruction = Instruction { op, result: Some(result), operands, address: None, folded: None };
            self.open[depth].block.push(Statement::Instruction(instruction));
        }
        result
    }

    /// Appends a load or a store.
    pub fn access(&mut self, op: Op, address: Address<Value>, operands: &[Value]) -> Option<Value> {
        let result = op.result_class().map(|class| self.opaque(class));
        let instruction =
            Instruction { op, result, operands: Operands::from_slice(operands), address: Some(address), folded: None };
        instruction.inputs().into_iter().for_each(|input| self.assert_visible(input));
        self.block().push(Statement::Instruction(instruction));
        result
    }

    fn innermost(&self) -> usize {
        self.open.len() - 1
    }

    fn depth_of(&self, value: Value) -> usize {
        self.depths[self.owners[value.index()]].expect("a value is used outside the loop or branch that made it")
    }

    /// The visible value of this origin, or else a new one at the given depth; and whether it is new.
    fn numbered(&mut self, depth: usize, class: Class, origin: Origin) -> (Value, bool) {
        let next = Value(self.definitions.len() as u32);
        let known = self.numbering.entry(FxBuildHasher.hash_one(&origin)).or_insert(next);
        let is_visible = || self.depths[self.owners[known.index()]].is_some();
        // Two origins with one hash only lose their sharing.
        if *known != next && is_visible() && self.definitions[known.index()].origin == origin {
            return (*known, false);
        }
        *known = next;
        (self.define(depth, class, origin), true)
    }

    fn define(&mut self, depth: usize, class: Class, origin: Origin) -> Value {
        let value = Value(self.definitions.len() as u32);
        self.definitions.push(Definition { class, origin });
        self.owners.push(self.open[depth].id);
        value
    }
}
