//! The nodes that spell int8 layers in TensorFlow's own ops.

use super::layers::Site;
use super::plan::{Input, Layer};
use crate::body::Names;
use crate::nodes::{self, Node};
use anyhow::Result;
use itertools::izip;
use rustc_hash::FxHashMap;
use tfuse_format::proto::DataType::{self, DtFloat, DtInt8};
use tfuse_format::proto::attr_value::Value;
use tfuse_quant::{Affine, Weights};
use tfuse_tensor::Tensor;

pub struct Rewriter<'n> {
    nodes: &'n mut Vec<Node>,
    names: Names,
    /// What each tensor is, once rounded.
    rounded: FxHashMap<String, String>,
}

impl<'n> Rewriter<'n> {
    pub fn new(nodes: &'n mut Vec<Node>) -> Self {
        Self { names: Names::of(nodes), nodes, rounded: FxHashMap::default() }
    }

    /// Makes a layer int8.
    pub fn apply(&mut self, layer: &Layer) -> Result<()> {
        let Ok(weights) = &layer.weights else { return Ok(()) };
        let weights = self.weights(layer, weights)?;
        for (one, input) in izip!(&layer.uses, &layer.inputs) {
            self.input(one.weights).clone_from(&weights);
            if let Input::Rounded(sites, grid) = input {
                for &site in sites {
                    let floats = self.input(site).clone();
                    *self.input(site) = self.round(&one.name, floats, *grid);
                }
            }
        }
        Ok(())
    }

    /// Adds an int8 twin of a layer's op, which has the same input and no readers. Returns the two nodes' names.
    pub fn twin(&mut self, layer: &Layer) -> Result<Option<[String; 2]>> {
        let (Some(watched), Ok(weights)) = (layer.watched, &layer.weights) else { return Ok(None) };
        let (one, input) = (&layer.uses[watched], &layer.inputs[watched]);
        let mut twin = self.nodes[one.weights.node].clone();
        twin.name = self.names.fresh(&format!("{}/twin", one.name));
        twin.input[one.weights.input] = self.weights(layer, weights)?;
        if let Input::Rounded(_, grid) = input {
            twin.input[0] = self.round(&one.name, twin.input[0].clone(), *grid);
        }
        let names = [one.name.clone(), twin.name.clone()];
        self.nodes.push(twin);
        Ok(Some(names))
    }

    fn input(&mut self, site: Site) -> &mut String {
        &mut self.nodes[site.node].input[site.input]
    }

    fn weights(&mut self, layer: &Layer, Weights { codes, scales, .. }: &Weights) -> Result<String> {
        let name = |part: &str| format!("{}/weights/{part}", layer.uses[0].name);
        let (codes, types) =
            (self.constant(&name("codes"), codes)?, [("SrcT", dtype(DtInt8)), ("DstT", dtype(DtFloat))]);
        let mut floats = self.add(&name("Cast"), "Cast", vec![codes], types);
        if let Some(offsets) = &layer.offsets {
            let offsets = self.constant(&name("offsets"), offsets)?;
            floats = self.add(&name("AddV2"), "AddV2", vec![floats, offsets], [("T", dtype(DtFloat))]);
        }
        let scales = self.constant(&name("scales"), scales)?;
        Ok(self.add(&name("Mul"), "Mul", vec![floats, scales], [("T", dtype(DtFloat))]))
    }

    fn round(&mut self, layer: &str, floats: String, grid: Affine) -> String {
        if let Some(rounded) = self.rounded.get(&floats) {
            return rounded.clone();
        }
        let [min, max] = grid.range().map(Value::F);
        let (name, op) = (format!("{layer}/input/FakeQuant"), "FakeQuantWithMinMaxArgs");
        let attributes = [("min", min), ("max", max), ("num_bits", Value::I(8)), ("narrow_range", Value::B(false))];
        let rounded = self.add(&name, op, vec![floats.clone()], attributes);
        // Two layers may share a shortcut.
        self.rounded.extend([floats, rounded.clone()].map(|tensor| (tensor, rounded.clone())));
        rounded
    }

    fn constant(&mut self, name: &str, value: &Tensor) -> Result<String> {
        let name = self.names.fresh(name);
        self.nodes.push(nodes::constant(&name, value)?);
        Ok(name)
    }

    fn add<const N: usize>(
        &mut self,
        name: &str,
        op: &str,
        inputs: Vec<String>,
        attributes: [(&str, Value); N],
    ) -> String {
        let name = self.names.fresh(name);
        self.nodes.push(nodes::new(&name, op, inputs, attributes));
        name
    }
}

fn dtype(dtype: DataType) -> Value {
    Value::Type(dtype.into())
}
