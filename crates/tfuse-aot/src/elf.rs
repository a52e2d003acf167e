//! The object file.

use crate::stored::Store;
use crate::target::Machine;
use crate::{Prefix, Target};
use object::write::{Object, Relocation, SectionId, StandardSection, Symbol, SymbolId, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, RelocationFlags, SectionKind};
use object::{SymbolFlags, SymbolKind, SymbolScope, elf};
use std::mem::offset_of;
use tfuse_image::{Descriptor, ENTRY_POINTS, Image, VERSION};
use tfuse_runtime::ALIGNMENT;
use tfuse_tensor::{Error, Result};

const WORD: usize = 8;

/// An entry point: it puts the descriptor's address in the fourth argument, and jumps to the runtime.
struct Stub {
    code: &'static [u8],
    /// Offsets, kinds and addends.
    to_descriptor: &'static [(u64, u32, i64)],
    to_runtime: (u64, u32, i64),
}

/// `lea rcx, [rip + descriptor]`, `jmp runtime`.
const X86_STUB: Stub = Stub {
    code: &[0x48, 0x8d, 0x0d, 0, 0, 0, 0, 0xe9, 0, 0, 0, 0],
    to_descriptor: &[(3, elf::R_X86_64_PC32, -4)],
    to_runtime: (8, elf::R_X86_64_PLT32, -4),
};

/// `adrp x3, descriptor`, `add x3, x3, :lo12:descriptor`, `b runtime`.
const AARCH64_STUB: Stub = Stub {
    code: &[0x03, 0, 0, 0x90, 0x63, 0, 0, 0x91, 0, 0, 0, 0x14],
    to_descriptor: &[(0, elf::R_AARCH64_ADR_PREL_PG_HI21, 0), (4, elf::R_AARCH64_ADD_ABS_LO12_NC, 0)],
    to_runtime: (8, elf::R_AARCH64_JUMP26, 0),
};

pub fn object(target: &Target, prefix: &Prefix, image: &Image, store: &Store) -> Result<Vec<u8>> {
    let (architecture, stub, address) = match target.machine() {
        Machine::X86_64 => (Architecture::X86_64, X86_STUB, elf::R_X86_64_64),
        Machine::Aarch64 => (Architecture::Aarch64, AARCH64_STUB, elf::R_AARCH64_ABS64),
    };
    let encoded = tfuse_image::encode(image)?;
    let mut file = File(Object::new(BinaryFormat::Elf, architecture, Endianness::Little));
    // Without this section, linkers make the stack executable.
    file.0.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);

    let (text, code) = (file.section(StandardSection::Text, "kernels", &image.plan.code), &image.plan.code);
    let ends = image.plan.kernels.iter().skip(1).map(|next| next.offset).chain([code.len()]);
    for (kernel, end) in image.plan.kernels.iter().zip(ends) {
        let name = format!("{prefix}.{}", kernel.name.replace(|it: char| !it.is_ascii_alphanumeric(), "_"));
        file.function(name, SymbolScope::Compilation, text, kernel.offset as u64, end - kernel.offset);
    }

    let builders = file.0.section_id(StandardSection::ReadOnlyDataWithRel);
    file.0.append_section_data(builders, &vec![0; WORD * store.builders.len()], WORD as u64);
    for (index, name) in store.builders.iter().enumerate() {
        let symbol = file.undefined(name.clone(), SymbolKind::Data);
        file.relocate(builders, symbol, ((index * WORD) as u64, address, 0))?;
    }

    let spans = [
        (offset_of!(Descriptor, text), text, code.len()),
        (offset_of!(Descriptor, image), file.section(StandardSection::ReadOnlyData, "image", &encoded), encoded.len()),
        (
            offset_of!(Descriptor, weights),
            file.section(StandardSection::ReadOnlyData, "weights", &store.weights),
            store.weights.len(),
        ),
        (offset_of!(Descriptor, builders), builders, store.builders.len()),
    ];
    let mut words = [0; size_of::<Descriptor>() / WORD];
    words[offset_of!(Descriptor, version) / WORD] = VERSION;
    spans.iter().for_each(|&(offset, _, count)| words[offset / WORD + 1] = count);
    let data = file.0.section_id(StandardSection::Data);
    file.0.append_section_data(data, words.map(usize::to_le_bytes).as_flattened(), WORD as u64);
    for (offset, section, _) in spans {
        let start = file.0.section_symbol(section);
        file.relocate(data, start, (offset as u64, address, 0))?;
    }

    let (stubs, descriptor) = (file.0.section_id(StandardSection::Text), file.0.section_symbol(data));
    for entry in ENTRY_POINTS {
        let start = file.0.append_section_data(stubs, stub.code, 16);
        file.function(format!("{prefix}_{entry}"), SymbolScope::Dynamic, stubs, start, stub.code.len());
        let runtime = file.undefined(format!("tfuse_{entry}"), SymbolKind::Text);
        let places = stub.to_descriptor.iter().map(|place| (descriptor, place)).chain([(runtime, &stub.to_runtime)]);
        for (symbol, &(offset, kind, addend)) in places {
            file.relocate(stubs, symbol, (start + offset, kind, addend))?;
        }
    }
    file.0.write().map_err(Error::unsupported)
}

struct File<'a>(Object<'a>);

impl<'a> File<'a> {
    fn section(&mut self, kind: StandardSection, name: &str, bytes: &'a [u8]) -> SectionId {
        let section = self.0.add_subsection(kind, format!("tfuse.{name}").as_bytes());
        self.0.set_section_data(section, bytes, ALIGNMENT as u64);
        section
    }

    fn function(&mut self, name: String, scope: SymbolScope, section: SectionId, start: u64, bytes: usize) {
        let symbol = Symbol { value: start, size: bytes as u64, scope, ..unplaced(name, SymbolKind::Text) };
        self.0.add_symbol(Symbol { section: SymbolSection::Section(section), ..symbol });
    }

    fn undefined(&mut self, name: String, kind: SymbolKind) -> SymbolId {
        self.0.add_symbol(unplaced(name, kind))
    }

    fn relocate(
        &mut self,
        section: SectionId,
        symbol: SymbolId,
        (offset, r_type, addend): (u64, u32, i64),
    ) -> Result<()> {
        let relocation = Relocation { offset, symbol, addend, flags: RelocationFlags::Elf { r_type } };
        self.0.add_relocation(section, relocation).map_err(Error::unsupported)
    }
}

fn unplaced(name: String, kind: SymbolKind) -> Symbol {
    let (scope, section) = (SymbolScope::Dynamic, SymbolSection::Undefined);
    Symbol { name: name.into(), value: 0, size: 0, kind, scope, weak: false, section, flags: SymbolFlags::None }
}
