//! Machine code as text.

use crate::Isa;
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter, Mnemonic};
use yaxpeax_arch::{Decoder as _, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

const ARM_RETURN: [u8; 4] = 0xd65f_03c0_u32.to_le_bytes();

impl Isa {
    /// Each instruction of a kernel, after its offset. The one return ends them, and constants follow it.
    pub fn disassemble(self, code: &[u8]) -> String {
        let lines = match self {
            Isa::Avx512Vnni | Isa::Avx512 | Isa::Avx2 => x86(code),
            Isa::NeonDot | Isa::Neon => aarch64(code),
        };
        lines.into_iter().map(|(offset, text)| format!("{offset:5x}  {text}\n")).collect()
    }
}

fn x86(code: &[u8]) -> Vec<(u64, String)> {
    let (mut formatter, mut lines) = (IntelFormatter::new(), Vec::new());
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_branch_leading_zeros(false);
    options.set_uppercase_hex(false);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    for instruction in Decoder::new(64, code, DecoderOptions::NONE) {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        lines.push((instruction.ip(), text));
        if instruction.mnemonic() == Mnemonic::Ret {
            break;
        }
    }
    lines
}

fn aarch64(code: &[u8]) -> Vec<(u64, String)> {
    let words = code.as_chunks::<4>().0;
    let text = |word: &[u8; 4]| match InstDecoder::default().decode(&mut U8Reader::new(word)) {
        Ok(instruction) => instruction.to_string(),
        Err(_) => format!(".inst {:#010x}", u32::from_le_bytes(*word)),
    };
    let instructions = words.split_inclusive(|word| *word == ARM_RETURN).next().unwrap_or_default();
    (0..).step_by(4).zip(instructions.iter().map(text)).collect()
}

#[cfg(test)]
mod tests {
    use crate::{Isa, Kernel, Lane};

    #[test]
    fn a_kernel_is_listed_up_to_its_return() {
        for (isa, product) in [(Isa::Avx512, "vmulps zmm"), (Isa::Avx2, "vmulps ymm"), (Isa::Neon, "fmul v")] {
            let (k, lanes) = (Kernel::new(isa), isa.lanes(Lane::F32));
            k.store(k.argument(0), k.vmul(k.load(Lane::F32, k.argument(1), lanes), k.constant(Lane::F32, 0.3)), lanes);
            let listing = isa.disassemble(&k.finish().bytes);
            assert!(listing.contains(product) && listing.ends_with(" ret\n"), "{listing}");
        }
    }
}
