//! The `.tflite` file. Numbers beside entries are the positions of fields in TFLite's schema.

mod foreign;
mod subgraphs;
mod table;
mod version;

use crate::faults::Escape;
use crate::graph::{Block, Builtin, Code, Field, Id, Operator, Program, Scales, Slot, Tensors, type_code};
use itertools::{Itertools, chain, izip};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use table::{Entry, Offset, Writer};
use tfuse_ir::Origin;
use tfuse_tensor::{Bytes, DType, Result, Tensor, unsupported};
use tfuse_tf::{Endpoint, Port};

const SCHEMA_VERSION: i32 = 3;
const CUSTOM_CODE: i32 = 32;
/// A FlatBuffer's offsets have 31 bits. The rest is room for all that is not weights.
const MAX_WEIGHT_BYTES: usize = (1 << 31) - (64 << 20);

pub struct Signature<'a> {
    pub key: &'a str,
    pub endpoint: &'a Endpoint,
    pub program: Program,
}

struct File<'a> {
    writer: Writer,
    /// Equal constants share a buffer, across signatures too.
    buffer_numbers: FxHashMap<Cow<'a, [u8]>, usize>,
    buffers: Vec<Offset>,
    weight_bytes: usize,
    /// Vectors of one zero point repeated, which take twice the room of the steps beside them.
    zero_points: FxHashMap<(i64, usize), Entry>,
    /// Each op's code, its name if it is not builtin, and its version.
    codes: Vec<(i32, Option<String>, i32)>,
    escape: &'a dyn Fn(&str) -> Option<Escape>,
}

/// The signatures' subgraphs come first, then the one that fills variables and tables, and then all regions.
pub fn write(
    mut signatures: Vec<Signature>,
    initialiser: Option<Program>,
    escape: &dyn Fn(&str) -> Option<Escape>,
) -> Result<Bytes> {
    let (count, room) = (signatures.len(), signatures.iter().map(|it| estimated_bytes(&it.program)).sum::<usize>());
    let (first_region, mut regions, mut owners) = (count + usize::from(initialiser.is_some()), Vec::new(), Vec::new());
    for (owner, Signature { program: Program { tensors, body }, .. }) in signatures.iter_mut().enumerate() {
        if initialiser.is_some() {
            let call = Operator::new(Code::Builtin(Builtin::CallOnce), &[], &[], Origin::default());
            body.operators.insert(0, Operator { fields: vec![(0, Field::size(count))], ..call });
        }
        subgraphs::outline(body, tensors, first_region, &mut regions);
        subgraphs::own_outputs(body, tensors);
        owners.resize(regions.len(), owner);
    }

    let mut writer = Writer::with_room(room.min(MAX_WEIGHT_BYTES));
    let (buffers, buffer_numbers, codes) = (vec![writer.table([])], Default::default(), Vec::new());
    let mut file =
        File { writer, buffer_numbers, buffers, weight_bytes: 0, zero_points: FxHashMap::default(), codes, escape };
    let (mut subgraphs, mut definitions) = (Vec::new(), Vec::new());
    for (number, Signature { key, endpoint, program: Program { tensors, body } }) in signatures.iter().enumerate() {
        let ports = chain(izip!(&body.inputs, &endpoint.inputs), izip!(&body.outputs, &endpoint.outputs));
        let names = ports.map(|(&id, port)| (id, port.tensor.as_str())).collect();
        subgraphs.push(file.subgraph(key, body, tensors, &names)?);
        definitions.push(file.signature(key, endpoint, number));
    }
    let initialiser = initialiser.iter().map(|program| (&program.body, &program.tensors));
    let regions = izip!(&regions, owners).map(|(region, owner)| (region, &signatures[owner].program.tensors));
    for (block, tensors) in chain(initialiser, regions) {
        subgraphs.push(file.subgraph(
            &format!("subgraph_{}", subgraphs.len()),
            block,
            tensors,
            &FxHashMap::default(),
        )?);
    }
    Ok(file.finish(&subgraphs, &definitions))
}

fn estimated_bytes(Program { tensors, body }: &Program) -> usize {
    /// A tensor's table and name, and its share of an operator's.
    const FOR_EACH_USE: usize = 256;
    let mut bytes = 0;
    body.for_each_use(&mut |id| bytes += FOR_EACH_USE + tensors[id].data.as_ref().map_or(0, Tensor::byte_size));
    bytes
}

impl<'a> File<'a> {
    fn finish(self, subgraphs: &[Offset], signatures: &[Offset]) -> Bytes {
        let mut writer = self.writer;
        let mut code = |(code, name, version): &(i32, Option<String>, i32)| {
            let name = name.as_ref().map(|name| (1, writer.text(name)));
            let short = Entry::Byte(i8::try_from(*code).unwrap_or(i8::MAX));
            writer.table(chain([(0, short), (2, Entry::Int(*version)), (3, Entry::Int(*code))], name))
        };
        let codes = self.codes.iter().map(&mut code).collect_vec();
        let entries = [
            (0, Entry::Int(SCHEMA_VERSION)),
            (1, writer.vector(&codes)),
            (2, writer.vector(subgraphs)),
            (3, writer.text(concat!("tfuse ", env!("CARGO_PKG_VERSION")))),
            (4, writer.vector(&self.buffers)),
            (7, writer.vector(signatures)),
        ];
        let model = writer.table(entries);
        writer.finish(model, "TFL3")
    }

    /// A subgraph's first tensors are its inputs and then its outputs.
    fn signature(&mut self, key: &str, endpoint: &Endpoint, subgraph: usize) -> Offset {
        let writer = &mut self.writer;
        let mut map = |ports: &[Port], first: usize| {
            let mut pair = |(port, index): (&Port, usize)| {
                let name = writer.text(&port.name);
                writer.table([(0, name), (1, Entry::index(index))])
            };
            let pairs = izip!(ports, first..).map(&mut pair).collect_vec();
            writer.vector(&pairs)
        };
        let (inputs, outputs) = (map(&endpoint.inputs, 0), map(&endpoint.outputs, endpoint.inputs.len()));
        let key = writer.text(key);
        writer.table([(0, inputs), (1, outputs), (2, key), (4, Entry::index(subgraph))])
    }

    fn subgraph(
        &mut self,
        name: &str,
        block: &Block,
        tensors: &'a Tensors,
        names: &FxHashMap<Id, &str>,
    ) -> Result<Offset> {
        let used = block.operators.iter().flat_map(|operator| chain(&operator.inputs, &operator.outputs));
        let ids = chain!(&block.inputs, &block.outputs, used).copied().unique().collect_vec();
        let indices: FxHashMap<Id, i32> = izip!(ids.iter().copied(), 0..).collect();
        let local = |ids: &[Id]| ids.iter().map(|id| indices[id]).collect_vec();
        let mut tensor = |(index, id): (usize, &Id)| {
            let slot = &tensors[*id];
            let own_name = || format!("{};{index}", slot.origin.node().unwrap_or(name));
            self.tensor(&names.get(id).map_or_else(own_name, |&name| name.to_owned()), slot)
        };
        let slots: Vec<Offset> = ids.iter().enumerate().map(&mut tensor).try_collect()?;
        let operators: Vec<Offset> =
            block.operators.iter().map(|it| self.operator(it, tensors, &local)).try_collect()?;
        let writer = &mut self.writer;
        let entries = [
            (0, writer.vector(&slots)),
            (1, writer.vector(&local(&block.inputs))),
            (2, writer.vector(&local(&block.outputs))),
            (3, writer.vector(&operators)),
            (4, writer.text(name)),
        ];
        Ok(writer.table(entries))
    }

    fn tensor(&mut self, name: &str, slot: &'a Slot) -> Result<Offset> {
        let buffer = slot.data.as_ref().map_or(Ok(0), |data| self.buffer(data))?;
        let sizes = slot.shape.as_deref().unwrap_or_default();
        let shape =
            |open: i32| sizes.iter().map(|size| size.map_or(Ok(open), i32::try_from)).collect::<Result<Vec<_>, _>>();
        let (Ok(shape), Ok(signature)) = (shape(1), shape(-1)) else {
            unsupported!("{}: a size needs more than 32 bits", slot.origin);
        };
        let writer = &mut self.writer;
        let mut entries = vec![
            (0, writer.vector(&shape)),
            (1, Entry::Byte(type_code(slot.dtype))),
            (2, Entry::index(buffer)),
            (3, writer.text(name)),
            (8, Entry::Byte(slot.shape.is_some().into())),
        ];
        entries.extend((shape != signature).then(|| (7, writer.vector(&signature))));
        if let Some(Scales { steps, zero, axis }) = &slot.scales {
            let zeros = self.zero_points.entry((*zero, steps.len()));
            let zeros = *zeros.or_insert_with(|| writer.vector(&vec![*zero; steps.len()]));
            let scales = [(2, writer.vector(steps)), (3, zeros), (6, Entry::index(*axis))];
            entries.push((4, Entry::Object(writer.table(scales))));
        }
        Ok(writer.table(entries))
    }

    fn buffer(&mut self, data: &'a Tensor) -> Result<usize> {
        let bytes =
            if data.dtype() == DType::String { Cow::Owned(packed(data.as_slice()?)) } else { data.bytes()?.into() };
        let (next, length) = (self.buffers.len(), bytes.len());
        let place = match self.buffer_numbers.entry(bytes) {
            std::collections::hash_map::Entry::Occupied(known) => return Ok(*known.get()),
            std::collections::hash_map::Entry::Vacant(place) => place,
        };
        self.weight_bytes += length;
        if self.weight_bytes > MAX_WEIGHT_BYTES {
            unsupported!("the weights take more than the 2 GB that a file can hold; quantising would shrink them");
        }
        let contents = self.writer.aligned(place.key());
        self.buffers.push(self.writer.table([(0, contents)]));
        Ok(*place.insert(next))
    }

    fn operator(
        &mut self,
        operator: &Operator,
        tensors: &Tensors,
        local: &dyn Fn(&[Id]) -> Vec<i32>,
    ) -> Result<Offset> {
        let writer = &mut self.writer;
        let mut entries =
            vec![(1, writer.vector(&local(&operator.inputs))), (2, writer.vector(&local(&operator.outputs)))];
        let code = match &operator.code {
            Code::Builtin(builtin) => {
                let kernel = builtin.kernel();
                if kernel.options != 0 {
                    let fields = operator.fields.iter().map(|(at, field)| (*at, writer.field(field))).collect_vec();
                    entries.extend([(3, Entry::Byte(kernel.options as i8)), (4, Entry::Object(writer.table(fields)))]);
                }
                (kernel.code, None, version::version(*builtin, operator, tensors))
            }
            Code::Foreign(node, _) => {
                let (name, options) = match (self.escape)(&node.op) {
                    Some(Escape::Flex) => {
                        (format!("Flex{}", node.op), foreign::flex_options(node, operator.inputs.len()))
                    }
                    _ => (node.op.clone(), foreign::custom_options(node)?),
                };
                entries.push((5, writer.vector(&options)));
                (CUSTOM_CODE, Some(name), 1)
            }
            Code::Fault(cause) => unsupported!("{}: {cause}", operator.origin),
        };
        let known = self.codes.iter().position(|other| *other == code);
        entries.push((0, Entry::index(known.unwrap_or(self.codes.len()))));
        self.codes.extend(known.is_none().then_some(code));
        Ok(writer.table(entries))
    }
}

/// Strings as LiteRT holds them: their number, where each starts and the last ends, and their bytes.
fn packed(strings: &[Bytes]) -> Vec<u8> {
    let mut end = 4 * (strings.len() + 2);
    let mut header = vec![strings.len(), end];
    header.extend(strings.iter().map(|string| {
        end += string.len();
        end
    }));
    let header = header.into_iter().flat_map(|number| (number as u32).to_le_bytes());
    header.chain(strings.iter().flat_map(|string| string.iter().copied())).collect()
}
