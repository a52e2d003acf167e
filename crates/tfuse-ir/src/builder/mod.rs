//! Building functions. Each op is typed, folded and shared with its twin as it is added.

mod dims;
mod elementwise;
mod fold;
mod layout;
mod loops;
mod regions;
mod requirements;

pub use elementwise::Operand;

use crate::{Block, Check, Function, HostOp, Literal, Node, Op, Origin, Shape, Shared, Type, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::{Cell, Ref, RefCell};
use std::sync::Arc;
use tfuse_tensor::{DType, Dim, Element, Error, ErrorKind, Result, Symbol, Tensor, ensure};

/// Runs a pure op on constants, or declines. It is given the result's type where that can be inferred.
pub type Folder = fn(&Op, Vec<Tensor>, Option<&Type>) -> Option<Vec<Tensor>>;

/// What was missing when the builder last returned [`ErrorKind::NotStatic`] for a tensor of known rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Size,
    Value(Value),
}

/// Methods take `&self`, so that calls nest.
pub struct Builder {
    function: RefCell<Function>,
    /// The open blocks, innermost last.
    scopes: RefCell<Vec<Scope>>,
    origin: RefCell<Origin>,
    need: Cell<Option<Need>>,
    folder: Folder,
    drafting: loops::Drafting,
}

#[derive(Default)]
struct Scope {
    block: Block,
    twins: FxHashMap<(Op, Values), Value>,
    /// The symbol for each scalar that was measured.
    measured: FxHashMap<Value, Dim>,
    /// The margins that are known not to be negative from here on.
    checked: FxHashSet<Dim>,
    /// Fresh dimensions that no parameter or result has claimed yet.
    undefined: FxHashSet<Symbol>,
}

impl Builder {
    pub fn new(folder: Folder) -> Self {
        Self::continuing(Function::default(), folder)
    }

    /// Builds a new body, whose nodes and values join the function's tables.
    pub fn continuing(function: Function, folder: Folder) -> Self {
        let scopes = RefCell::new(vec![Scope::default()]);
        let (origin, need, drafting) = Default::default();
        Self { function: function.into(), scopes, origin, need, folder, drafting }
    }

    /// Ends the function and drops what it does not need.
    pub fn finish(self, results: Vec<Value>) -> Function {
        let mut function = self.function.into_inner();
        function.body = Block { results, ..self.scopes.into_inner().swap_remove(0).block };
        function.prune();
        function
    }

    /// What has been built so far. Drop it before building more.
    pub fn function(&self) -> Ref<'_, Function> {
        self.function.borrow()
    }

    /// Sets the origin of the nodes to come, and returns the one before.
    pub fn set_origin(&self, origin: Origin) -> Origin {
        self.origin.replace(origin)
    }

    pub fn origin(&self) -> Origin {
        self.origin.borrow().clone()
    }

    /// A size that the parameter or declared result in whose type it first stands will define.
    pub fn fresh_dim(&self) -> Dim {
        let symbol = self.function.borrow_mut().new_symbol(false);
        self.scope(|scope| scope.undefined.insert(symbol));
        symbol.into()
    }

    /// A shape of the given rank about which nothing else is known.
    pub fn fresh_shape(&self, rank: usize) -> Vec<Dim> {
        (0..rank).map(|_| self.fresh_dim()).collect()
    }

    /// The type for a declared result, with a fresh dimension for each unknown size.
    pub fn declared_type(&self, dtype: DType, shape: &Option<Vec<Option<usize>>>) -> Type {
        match shape {
            Some(sizes) => Type::new(dtype, sizes.iter().map(|size| size.map_or_else(|| self.fresh_dim(), Dim::from))),
            None => Type::unranked(dtype),
        }
    }

    /// The fresh dimensions in these types, which are now defined.
    fn claim_fresh_dims(&self, types: &[Type]) -> Vec<Symbol> {
        let symbols = types.iter().flat_map(|ty| ty.shape.iter().flat_map(|shape| shape.iter()));
        let mut scopes = self.scopes.borrow_mut();
        let is_fresh = |symbol: &Symbol| scopes.iter_mut().any(|scope| scope.undefined.remove(symbol));
        symbols.filter_map(Dim::as_symbol).filter(is_fresh).collect()
    }

    /// Adds a parameter to the innermost block.
    pub fn param(&self, ty: Type) -> Value {
        let defines = self.claim_fresh_dims(std::slice::from_ref(&ty));
        self.param_defining(ty, &defines)
    }

    /// Adds a parameter that defines symbols which were made elsewhere.
    pub fn param_defining(&self, ty: Type, defines: &[Symbol]) -> Value {
        let value = self.function.borrow_mut().new_param(ty);
        self.scope(|scope| {
            scope.block.params.push(value);
            scope.block.defines.extend(defines);
        });
        value
    }

    fn scope<T>(&self, change: impl FnOnce(&mut Scope) -> T) -> T {
        change(self.scopes.borrow_mut().last_mut().expect("the body's scope is never closed"))
    }

    fn find<T>(&self, look: impl Fn(&Scope) -> Option<T>) -> Option<T> {
        self.scopes.borrow().iter().rev().find_map(look)
    }

    /// Appends a node as it is, with no inference, folding or sharing.
    pub fn append(&self, node: Node, outputs: impl IntoIterator<Item = Type>) -> Values {
        let id = self.function.borrow_mut().new_node(node, outputs);
        self.scope(|scope| scope.block.nodes.push(id));
        self.function()[id].outputs.clone()
    }

    /// Adds a core op, after the checks that its operands' dimensions leave open.
    pub fn op(&self, op: Op, inputs: &[Value]) -> Result<Value> {
        let key = (op, Values::from_slice(inputs));
        if let Some(twin) = self.find(|scope| scope.twins.get(&key).copied()) {
            return Ok(twin);
        }
        let op = &key.0;
        let ty = {
            let function = self.function();
            op.infer(&inputs.iter().map(|&input| function.ty(input)).collect::<Vec<_>>())?
        };
        let ty = ty.ok_or_else(|| Error::invalid(format_args!("{op:?} is not a core op")))?;
        self.check_requirements(op, inputs)?;
        let value = match self.fold(op, inputs, &ty)? {
            Some(folded) => folded,
            None => self.append(Node::new(op.clone(), inputs, self.origin()), [ty])[0],
        };
        self.scope(|scope| scope.twins.insert(key, value));
        Ok(value)
    }

    /// Adds an op whose results' types are declared. The runtime holds it to them.
    pub fn declared(&self, op: Op, inputs: &[Value], outputs: Vec<Type>) -> Values {
        let defines = self.claim_fresh_dims(&outputs);
        self.append(Node { defines, ..Node::new(op, inputs, self.origin()) }, outputs)
    }

    /// Adds a host op. Read its results' shapes back with [`Self::shape`]: once folded, it defines no fresh dimension.
    pub fn host_multi(&self, op: impl HostOp, inputs: &[Value], outputs: Vec<Type>) -> Result<Vec<Value>> {
        let op = Op::Host(Shared(Arc::new(op)));
        match self.fold_host(&op, inputs, &outputs) {
            Some(tensors) => tensors.into_iter().map(|tensor| self.literal(tensor)).collect(),
            None => Ok(self.declared(op, inputs, outputs).into_vec()),
        }
    }

    /// As [`Self::host_multi`], with one result.
    pub fn host(&self, op: impl HostOp, inputs: &[Value], output: Type) -> Result<Value> {
        Ok(self.host_multi(op, inputs, vec![output])?[0])
    }

    pub fn literal(&self, tensor: Tensor) -> Result<Value> {
        self.op(Op::Const(Literal(tensor)), &[])
    }

    /// A scalar of the given dtype: `b.scalar(DType::F16, 0.5)`.
    pub fn scalar(&self, dtype: DType, number: impl Element) -> Result<Value> {
        self.cast(self.literal(Tensor::scalar(number))?, dtype)
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function().ty(value).clone()
    }

    pub fn dtype(&self, value: Value) -> DType {
        self.function().ty(value).dtype
    }

    pub fn shape(&self, value: Value) -> Result<Shape> {
        self.function().ty(value).dims().cloned()
    }

    pub fn rank(&self, value: Value) -> Result<usize> {
        Ok(self.shape(value)?.len())
    }

    /// The dimensions of a tensor that must have rank `N`.
    pub fn shape_of_rank<const N: usize>(&self, value: Value) -> Result<[Dim; N]> {
        let shape = self.shape(value)?;
        ensure!(shape.len() == N, "expected a tensor of rank {N}, not one of shape {shape:?}");
        Ok(std::array::from_fn(|axis| shape[axis].clone()))
    }

    fn needs(&self, need: Need) -> Error {
        self.need.set(Some(need));
        Error::new(ErrorKind::NotStatic, "a size or a value is not known before the run")
    }

    pub fn take_need(&self) -> Option<Need> {
        self.need.take()
    }

    /// A dimension that must be known now.
    pub fn size(&self, dim: &Dim) -> Result<usize> {
        dim.as_size().ok_or_else(|| self.needs(Need::Size))
    }

    pub fn as_constant(&self, value: Value) -> Option<Tensor> {
        self.function().constant(value).cloned()
    }

    /// A tensor that must be known now.
    pub fn constant(&self, value: Value) -> Result<Tensor> {
        self.as_constant(value).ok_or_else(|| self.needs(Need::Value(value)))
    }

    /// Requires `margin >= 0`, now if that can be decided and otherwise at run time. See [`Check`] for the message.
    pub fn require(&self, margin: Dim, message: &str, shown: &[&[Dim]]) -> Result<()> {
        if margin.is_at_least(0) || self.find(|scope| scope.checked.contains(&margin).then_some(())).is_some() {
            return Ok(());
        }
        self.check(Check { margin, message: message.into(), shown: shown.iter().map(|dims| dims.to_vec()).collect() })
    }

    pub fn require_equal(&self, a: &Dim, b: &Dim, message: &str, shown: &[&[Dim]]) -> Result<()> {
        if a == b { Ok(()) } else { self.require(Check::equality(a, b), message, shown) }
    }

    pub fn check(&self, check: Check) -> Result<()> {
        if Dim::from(-1).is_at_least(&check.margin) {
            return Err(check.error(Dim::clone));
        }
        if self.scope(|scope| scope.checked.insert(check.margin.clone())) {
            self.declared(Op::Check(check), &[], Vec::new());
        }
        Ok(())
    }
}
