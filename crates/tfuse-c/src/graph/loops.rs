//! Building a loop of TensorFlow 1's from two graphs: its condition and its body.

use super::{Description, Graph, ImportOptions, Nodes, Port};
use crate::attrs::{self, Attr};
use crate::boundary::Loop;
use crate::dtype::DataType;
use crate::error::{Error, Result, ensure, fail};
use itertools::{Itertools, izip};
use std::sync::Arc;
use tfuse_format::proto::GraphDef;

impl Loop {
    /// Each of the two graphs starts with a placeholder for each variable.
    pub fn begin(outer: Arc<Graph>, first: Vec<Port>) -> Result<Self> {
        ensure!(!first.is_empty(), "a loop needs at least one variable");
        let (condition, body) = (Graph::new(), Graph::new());
        let placeholder = |graph: &Arc<Graph>, (index, port): (usize, &Port)| {
            let mut nodes = outer.write();
            let source = nodes.source(port)?;
            let dims =
                nodes.known(source).shape.map(|it| it.iter().map(|size| size.map_or(-1, |n| n as i64)).collect_vec());
            let mut placeholder = Description::new(Arc::clone(graph), "Placeholder", &format!("variable_{index}"));
            placeholder.set_attr(Ok("dtype"), Ok(Attr::Type(port.dtype()?.base().0)))?;
            placeholder.set_attr(Ok("shape"), Ok(Attr::Shape(attrs::shape(dims.as_deref()))))?;
            Ok::<_, Error>(Port { operation: placeholder.finish()?, index: 0 })
        };
        let inputs = |graph| first.iter().enumerate().map(|variable| placeholder(graph, variable)).try_collect();
        let (condition_inputs, body_inputs) = (inputs(&condition)?, inputs(&body)?);
        let body_outputs = vec![None; first.len()];
        condition.outer.get_or_init(|| (outer, first));
        Ok(Self { condition, condition_inputs, goes_on: None, body, body_inputs, body_outputs, name: None })
    }

    /// Adds the loop to the outer graph, and gives its variables' last values.
    pub fn finish(self) -> Result<Vec<Port>> {
        let next: Option<Vec<Port>> = self.body_outputs.into_iter().collect();
        let (Some(name), Some(goes_on), Some(next), Some((outer, first))) =
            (self.name, self.goes_on, next, self.condition.outer.get())
        else {
            fail!(InvalidArgument, "a loop needs its name, its condition's output and all its body's outputs");
        };
        ensure!(goes_on.dtype()? == DataType::BOOL, "the loop's condition is {}, not bool", goes_on.dtype()?);
        for (index, first, next) in izip!(0.., first, &next) {
            let (first, next) = (first.dtype()?.base(), next.dtype()?);
            ensure!(first.accepts(next), "the loop's variable {index} starts as {first}, and goes on as {next}");
        }
        let condition = Part::of(&self.condition, self.condition_inputs, vec![goes_on])?;
        let body = Part::of(&self.body, self.body_inputs, next)?;

        let mut frame = Frame { graph: outer, nodes: &mut outer.write(), name: &name };
        ensure!(frame.nodes.find(&format!("{name}/Enter")).is_none(), "the graph already has a loop named '{name}'");
        let entered = frame.each("Enter", first, |enter, port| {
            enter.add_input(Ok(port));
            _ = enter.set_attr(Ok("frame_name"), Ok(Attr::S(name.clone().into())));
        })?;
        // The second input is replaced once the body exists.
        let merged = frame.each("Merge", &entered, |merge, port| merge.add_list(Ok(vec![port; 2])))?;
        let goes_on = frame.splice("cond", condition, &merged)?;
        let goes_on = frame.each("LoopCond", &goes_on, pass)?.remove(0);
        let stopped = frame.each("Switch", &merged, |switch, port| {
            [port, goes_on.clone()].into_iter().for_each(|input| switch.add_input(Ok(input)));
        })?;
        let current = frame.each("Identity", &stopped, |identity, port| pass(identity, Port { index: 1, ..port }))?;
        let next = frame.splice("body", body, &current)?;
        for (merge, back) in izip!(&merged, frame.each("NextIteration", &next, pass)?) {
            let back = frame.nodes.source(&back)?;
            frame.nodes.connect(merge.operation.id, 1, back);
        }
        frame.each("Exit", &stopped, pass)
    }
}

fn pass(node: &mut Description, port: Port) {
    node.add_input(Ok(port));
}

/// A condition or a body.
struct Part {
    graph: GraphDef,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

impl Part {
    fn of(graph: &Graph, inputs: Vec<Port>, outputs: Vec<Port>) -> Result<Self> {
        let nodes = graph.read();
        outputs.iter().try_for_each(|port| nodes.source(port).map(drop))?;
        Ok(Self { graph: nodes.graph_def(), inputs, outputs })
    }
}

struct Frame<'a> {
    graph: &'a Arc<Graph>,
    nodes: &'a mut Nodes,
    name: &'a str,
}

impl Frame<'_> {
    /// Adds a node for each tensor, and gives their first outputs.
    fn each(&mut self, op: &str, ports: &[Port], describe: impl Fn(&mut Description, Port)) -> Result<Vec<Port>> {
        let add = |(index, port): (usize, &Port)| {
            let number = if index == 0 { String::new() } else { format!("_{index}") };
            let mut node = Description::new(Arc::clone(self.graph), op, &format!("{}/{op}{number}", self.name));
            describe(&mut node, port.clone());
            let node = node.into_node(self.nodes)?;
            let output = Port { operation: Arc::clone(&node.operation), index: 0 };
            self.nodes.commit([node]);
            Ok(output)
        };
        ports.iter().enumerate().map(add).collect()
    }

    /// Copies a part in, with these tensors for its placeholders. Its constants wait for them, to be inside the loop.
    fn splice(&mut self, scope: &str, part: Part, inputs: &[Port]) -> Result<Vec<Port>> {
        let key = |port: &Port| (port.operation.name.to_string(), port.index);
        let options = ImportOptions {
            prefix: format!("{}/{scope}", self.name),
            mappings: part.inputs.iter().map(key).zip(inputs.iter().cloned()).collect(),
            control_dependencies: vec![Arc::clone(&inputs[0].operation)],
            return_outputs: part.outputs.iter().map(key).collect(),
            ..ImportOptions::default()
        };
        Ok(self.nodes.import(part.graph, &options)?.outputs)
    }
}
