//! A compiled function, with the nodes that it leaves to the host.

use super::Compiler;
use super::late::LateNode;
use tfuse_cpu::Compiled;
use tfuse_ir::{Node, Op};
use tfuse_runtime::{Executable, Host, Timing};
use tfuse_tensor::{Budget, Result, Tensor, TensorView};

pub struct Program {
    executable: Executable,
    host_nodes: Vec<HostNode>,
    compiler: Compiler,
}

enum HostNode {
    Evaluated(Node),
    Late(LateNode),
}

impl Program {
    pub fn new(Compiled { plan, host_nodes, .. }: Compiled, compiler: Compiler) -> Result<Self> {
        let host_node = |node: Node| match node.op {
            Op::Late(deferred) => HostNode::Late(LateNode::new(deferred, node.origin)),
            _ => HostNode::Evaluated(node),
        };
        let host_nodes = host_nodes.into_iter().map(host_node).collect();
        Ok(Self { executable: Executable::new(plan)?, host_nodes, compiler })
    }

    pub fn run(&self, inputs: &[TensorView], budget: &Budget) -> Result<Vec<Tensor>> {
        self.executable.run(inputs, self, self.compiler.threads, budget)
    }

    pub fn profile(&self, inputs: &[TensorView], budget: &Budget) -> Result<Vec<Timing>> {
        Ok(self.executable.run_profiled(inputs, self, self.compiler.threads, budget)?.1)
    }
}

impl Host for Program {
    fn call(&self, index: usize, inputs: Vec<Tensor>, symbols: &mut [i64], budget: &Budget) -> Result<Vec<Tensor>> {
        match &self.host_nodes[index] {
            HostNode::Evaluated(node) => tfuse_eval::run_node(node, inputs, symbols, budget),
            HostNode::Late(node) => node.run(inputs, &self.compiler, budget),
        }
    }
}
