//! The blocks being built: where each new instruction goes, and which earlier ones it may reuse.

use rustc_hash::FxHashMap;

use crate::ir::{self, Address, Block, Class, Definition, Instruction, Op, Origin, ScalarOp, Statement, Value};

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
    numbering: FxHashMap<Origin, Value>,
}

impl Scopes {
    pub fn new() -> Scopes {
        let mut scopes = Scopes {
            open: vec![Scope { id: 0, level: 0, block: Block::new() }],
            depths: vec![Some(0)],
            definitions: Vec::new(),
            owners: Vec::new(),
            numbering: FxHashMap::default(),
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
        self.known(&origin).unwrap_or_else(|| self.number(0, class, origin))
    }

    /// The value of a pure op: an earlier one if visible, or else a new one outside the loops it does not depend on.
    pub fn pure(&mut self, op: Op, operands: &[Value]) -> Value {
        let origin = Origin::Pure(op, operands.into());
        if let Some(value) = self.known(&origin) {
            return value;
        }
        let level = operands.iter().map(|&operand| self.level_of(operand)).max().unwrap_or(0);
        let may_trap = matches!(op, Op::Scalar(ScalarOp::Div | ScalarOp::Rem));
        let depth = self.open.partition_point(|scope| may_trap || scope.level <= level) - 1;
        let result = self.number(depth, op.result_class().expect("a pure op has a result"), origin);
        let instruction =
            Instruction { op, result: Some(result), operands: operands.into(), address: None, folded: None };
        self.open[depth].block.push(Statement::Instruction(instruction));
        result
    }

    /// Appends a load or a store.
    pub fn access(&mut self, op: Op, address: Address<Value>, operands: &[Value]) -> Option<Value> {
        let result = op.result_class().map(|class| self.opaque(class));
        let instruction = Instruction { op, result, operands: operands.into(), address: Some(address), folded: None };
        instruction.inputs().for_each(|input| self.assert_visible(input));
        self.block().push(Statement::Instruction(instruction));
        result
    }

    fn innermost(&self) -> usize {
        self.open.len() - 1
    }

    fn depth_of(&self, value: Value) -> usize {
        self.depths[self.owners[value.index()]].expect("a value is used outside the loop or branch that made it")
    }

    fn known(&self, origin: &Origin) -> Option<Value> {
        self.numbering.get(origin).copied().filter(|value| self.depths[self.owners[value.index()]].is_some())
    }

    fn number(&mut self, depth: usize, class: Class, origin: Origin) -> Value {
        let value = self.define(depth, class, origin.clone());
        self.numbering.insert(origin, value);
        value
    }

    fn define(&mut self, depth: usize, class: Class, origin: Origin) -> Value {
        let value = Value(self.definitions.len() as u32);
        self.definitions.push(Definition { class, origin });
        self.owners.push(self.open[depth].id);
        value
    }
}
