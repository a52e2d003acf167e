//! Collects instructions, labels and constants, and lays them out as a function.

use iced_x86::Code::{self, *};
use iced_x86::{Encoder, Instruction, OpKind, Register as Name};

use super::AVX512_BYTES;
use super::scalar::{AND, SUB};
use crate::ir::{Address, VectorBytes};
use crate::target::{Label, Location, Register, RegisterSet, Target};

// General registers have their hardware numbers, and vector registers follow them.
pub const RAX: Register = Register(0);
pub const RCX: Register = Register(1);
pub const RDX: Register = Register(2);
const RSP: Register = Register(4);
pub const RSI: Register = Register(6);
const RDI: Register = Register(7);
const FIRST_VECTOR: u8 = 16;
const MASK: Name = Name::K1;
const CALLEE_SAVED: [Register; 6] = super::numbered([3, 5, 12, 13, 14, 15]);

const PAGE_BYTES: usize = 4096;
const LOOP_ALIGNMENT: usize = 32;
const SHORT_JUMP_BYTES: usize = 2;
/// The recommended no-op of each length.
const NO_OPS: [&[u8]; 8] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

pub fn is_vector(register: Register) -> bool {
    register.0 >= FIRST_VECTOR
}

#[derive(Clone, Copy)]
pub enum Operand<'a> {
    /// A whole register, or memory. Constants go to the pool, and one that is short of a vector is repeated.
    At(Location<'a>),
    /// The first block of a vector register.
    Block(Register),
    /// The one mask register in use. It holds nothing from one op to the next.
    Mask,
    Byte(u8),
    Signed8(i8),
    Signed32(i32),
}

impl<'a> From<Location<'a>> for Operand<'a> {
    fn from(location: Location<'a>) -> Self {
        Operand::At(location)
    }
}

impl From<Register> for Operand<'_> {
    fn from(register: Register) -> Self {
        Operand::At(Location::Register(register))
    }
}

impl From<Address<Register>> for Operand<'_> {
    fn from(address: Address<Register>) -> Self {
        Operand::At(Location::Memory(address))
    }
}

#[derive(Clone, Copy)]
pub enum Condition {
    Less,
    GreaterEqual,
    LessEqual,
    Greater,
    Equal,
    NotEqual,
}

impl Condition {
    pub fn negated(self) -> Condition {
        use Condition::*;
        [GreaterEqual, Less, Greater, LessEqual, NotEqual, Equal][self as usize]
    }

    pub fn conditional_move(self) -> Code {
        [Cmovl_r64_rm64, Cmovge_r64_rm64, Cmovle_r64_rm64, Cmovg_r64_rm64, Cmove_r64_rm64, Cmovne_r64_rm64]
            [self as usize]
    }

    fn jump(self) -> Code {
        [Jl_rel32_64, Jge_rel32_64, Jle_rel32_64, Jg_rel32_64, Je_rel32_64, Jne_rel32_64][self as usize]
    }
}

enum Item {
    Instruction(Instruction),
    Label(Label),
    Jump(Option<Condition>, Label),
    Padding,
}

/// For vectors of `BYTES` bytes.
#[derive(Default)]
pub struct Assembler<const BYTES: usize> {
    items: Vec<Item>,
    labels: usize,
    pool: Vec<u8>,
    pool_offsets: rustc_hash::FxHashMap<VectorBytes, usize>,
    named: RegisterSet,
}

impl<const BYTES: usize> Assembler<BYTES> {
    pub(super) const IS_AVX512: bool = BYTES == AVX512_BYTES;

    /// Of an instruction's two encodings, emits the one that reaches all of this target's registers.
    pub(super) fn emit_either(&mut self, avx2: Code, avx512: Code, operands: &[Operand]) {
        self.emit(if Self::IS_AVX512 { avx512 } else { avx2 }, operands);
    }

    pub(super) fn emit(&mut self, code: Code, operands: &[Operand]) {
        let instruction = self.build(code, operands);
        self.items.push(Item::Instruction(instruction));
    }

    /// Acts only on the lanes that the mask register selects. `zeroing` clears the result's other lanes.
    pub(super) fn emit_masked(&mut self, code: Code, operands: &[Operand], zeroing: bool) {
        let mut instruction = self.build(code, operands);
        instruction.set_op_mask(MASK);
        instruction.set_zeroing_masking(zeroing);
        self.items.push(Item::Instruction(instruction));
    }

    fn build(&mut self, code: Code, operands: &[Operand]) -> Instruction {
        let mut instruction = Instruction::default();
        instruction.set_code(code);
        for (index, &operand) in (0..).zip(operands) {
            let kind = self.set_operand(&mut instruction, index, operand);
            instruction.set_op_kind(index, kind);
        }
        instruction
    }

    pub(super) fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub(super) fn place_label(&mut self, label: Label) {
        let last = self.items.iter().rposition(|item| !matches!(item, Item::Label(_)));
        if let Some(last) = last.filter(|&last| matches!(self.items[last], Item::Jump(None, to) if to == label)) {
            self.items.remove(last);
        }
        self.items.push(Item::Label(label));
    }

    pub(super) fn jump_if(&mut self, condition: Option<Condition>, label: Label) {
        self.items.push(Item::Jump(condition, label));
    }

    pub(super) fn pad(&mut self) {
        self.items.push(Item::Padding);
    }

    pub(super) fn assemble(mut self, frame_bytes: usize) -> Vec<u8> {
        let body = std::mem::take(&mut self.items);
        let saved: Vec<Register> = CALLEE_SAVED.into_iter().filter(|&register| self.named.contains(register)).collect();
        saved.iter().for_each(|&register| self.emit(Push_r64, &[register.into()]));
        let outer_stack = (frame_bytes > 0).then(|| self.open_frame(frame_bytes));
        self.items.extend(body);
        outer_stack.inspect(|&slot| self.load(RSP, Location::Slot(slot)));
        saved.iter().rev().for_each(|&register| self.emit(Pop_r64, &[register.into()]));
        self.emit(VEX_Vzeroupper, &[]);
        self.emit(Retnq, &[]);
        self.encode()
    }

    /// Points rsp to an aligned frame, and gives the slot that holds its old value.
    fn open_frame(&mut self, frame_bytes: usize) -> u32 {
        let bytes = frame_bytes + size_of::<u64>();
        self.load(RAX, Location::Register(RSP));
        self.arithmetic(AND, RSP, Location::Integer(-(BYTES as i64)));
        // Touching each page in turn makes an overflow hit the stack's guard page.
        for start in (0..bytes).step_by(PAGE_BYTES) {
            let step = PAGE_BYTES.min(bytes - start).next_multiple_of(BYTES);
            self.arithmetic(SUB, RSP, Location::Integer(step as i64));
            self.store(0, RAX);
        }
        self.store(frame_bytes as u32, RAX);
        frame_bytes as u32
    }

    fn set_operand(&mut self, instruction: &mut Instruction, index: u32, operand: Operand) -> OpKind {
        let mut memory = |base: Name, index: Option<(Register, u8)>, displacement: i64| {
            instruction.set_memory_base(base);
            if let Some((index, scale)) = index {
                instruction.set_memory_index(Self::name(index));
                instruction.set_memory_index_scale(scale.into());
            }
            instruction.set_memory_displacement64(displacement as u64);
            // The encoder widens a one-byte displacement that does not fit.
            instruction.set_memory_displ_size(u32::from(displacement != 0));
            OpKind::Memory
        };
        match operand {
            Operand::At(Location::Memory(address)) => {
                memory(Self::name(address.base), address.index, address.displacement.into())
            }
            Operand::At(Location::Repeated(address, _)) => {
                instruction.set_is_broadcast(true);
                self.set_operand(instruction, index, address.into())
            }
            Operand::At(Location::Slot(offset)) => memory(Self::name(RSP), None, offset.into()),
            Operand::At(Location::Argument(index)) => memory(Self::name(RDI), None, (index * size_of::<i64>()) as i64),
            Operand::At(Location::Integer(value)) => memory(Name::RIP, None, self.pooled(&value.to_le_bytes())),
            Operand::At(Location::Vector(bytes)) => {
                let kind = memory(Name::RIP, None, self.pooled(bytes));
                instruction.set_is_broadcast(bytes.len() < BYTES);
                kind
            }
            Operand::At(Location::Register(register)) => {
                self.named.insert(register);
                instruction.set_op_register(index, Self::name(register));
                OpKind::Register
            }
            Operand::Block(register) => {
                instruction.set_op_register(index, Name::XMM0 + u32::from(register.0 - FIRST_VECTOR));
                OpKind::Register
            }
            Operand::Mask => {
                instruction.set_op_register(index, MASK);
                OpKind::Register
            }
            Operand::Byte(value) => {
                instruction.set_immediate8(value);
                OpKind::Immediate8
            }
            Operand::Signed8(value) => {
                instruction.set_immediate8to64(value.into());
                OpKind::Immediate8to64
            }
            Operand::Signed32(value) => {
                instruction.set_immediate32to64(value.into());
                OpKind::Immediate32to64
            }
        }
    }

    /// The offset of a constant in the pool, aligned to its size.
    fn pooled(&mut self, bytes: &[u8]) -> i64 {
        let offset = self.pool_offsets.entry(VectorBytes::from_slice(bytes)).or_insert_with(|| {
            self.pool.resize(self.pool.len().next_multiple_of(bytes.len()), 0);
            self.pool.extend_from_slice(bytes);
            self.pool.len() - bytes.len()
        });
        *offset as i64
    }

    /// Encodes references to later labels and to the pool as if those lay at 0, and then adds where they do lie.
    fn encode(self) -> Vec<u8> {
        let mut encoder = Encoder::new(64);
        let encode = |encoder: &mut Encoder, instruction: &Instruction, at: usize| {
            let length = encoder.encode(instruction, at as u64);
            length.unwrap_or_else(|error| panic!("cannot encode {:?}: {error}", instruction.code()))
        };
        let mut labels = vec![None; self.labels];
        let (mut to_labels, mut to_pool) = (Vec::new(), Vec::new());
        let mut at = 0;
        for item in &self.items {
            match item {
                Item::Label(label) => labels[label.0] = Some(at),
                Item::Padding => {
                    while at % LOOP_ALIGNMENT != 0 {
                        let no_op = NO_OPS[NO_OPS.len().min(LOOP_ALIGNMENT - at % LOOP_ALIGNMENT) - 1];
                        no_op.iter().for_each(|&byte| encoder.write_u8(byte));
                        at += no_op.len();
                    }
                }
                Item::Instruction(instruction) => {
                    let length = encode(&mut encoder, instruction, at);
                    if instruction.memory_base() == Name::RIP {
                        to_pool.push(at + encoder.get_constant_offsets().displacement_offset());
                    }
                    at += length;
                }
                Item::Jump(condition, label) => {
                    let (long, known) = (condition.map_or(Jmp_rel32_64, Condition::jump), labels[label.0]);
                    let is_near = known.is_some_and(|to| at + SHORT_JUMP_BYTES - to <= 128);
                    let code = if is_near { long.as_short_branch() } else { long };
                    let jump = Instruction::with_branch(code, known.unwrap_or(0) as u64).expect("the code is a jump");
                    at += encode(&mut encoder, &jump, at);
                    to_labels.extend(known.is_none().then(|| (at - size_of::<i32>(), label)));
                }
            }
        }

        let mut bytes = encoder.take_buffer();
        let pool = at.next_multiple_of(BYTES);
        let to_labels = to_labels.into_iter().map(|(field, label)| (field, labels[label.0].expect("labels are bound")));
        for (field, target) in to_labels.chain(to_pool.into_iter().map(|field| (field, pool))) {
            let field = bytes[field..].first_chunk_mut().expect("the field lies in the code");
            *field = (i32::from_le_bytes(*field) + target as i32).to_le_bytes();
        }
        bytes.resize(pool, 0xcc);
        bytes.extend(self.pool);
        bytes
    }

    fn name(register: Register) -> Name {
        match register.0.checked_sub(FIRST_VECTOR) {
            Some(number) if Self::IS_AVX512 => Name::ZMM0 + u32::from(number),
            Some(number) => Name::YMM0 + u32::from(number),
            None => Name::RAX + u32::from(register.0),
        }
    }
}
