//! Maps and calls generated code.

use memmap2::{Mmap, MmapMut};
use tfuse_codegen::{Isa, Kernel};
use tfuse_runtime::FlushDenormals;

#[cfg(target_arch = "x86_64")]
type Entry = extern "sysv64" fn(*const i64, i64, i64, i64);
#[cfg(not(target_arch = "x86_64"))]
type Entry = extern "C" fn(*const i64, i64, i64, i64);

/// The host's best, unless `TFUSE_TEST_ISA` names another.
pub fn isa() -> Isa {
    let isa =
        std::env::var("TFUSE_TEST_ISA").map_or(Isa::best(tfuse_runtime::has_feature), |name| Isa::from_name(&name));
    isa.expect("the tests need a processor that runs generated code")
}

pub struct Compiled(Mmap);

pub fn compile(build: impl FnOnce(&Kernel)) -> Compiled {
    compile_for(isa(), build)
}

pub fn compile_for(isa: Isa, build: impl FnOnce(&Kernel)) -> Compiled {
    let k = Kernel::new(isa);
    build(&k);
    let code = k.finish();
    let mut map = MmapMut::map_anon(code.bytes.len()).unwrap();
    map.copy_from_slice(&code.bytes);
    Compiled(map.make_exec().unwrap())
}

impl Compiled {
    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn run(&self, arguments: &[i64]) {
        self.run_tasks(arguments, 0, 0, 0);
    }

    pub fn run_tasks(&self, arguments: &[i64], first: i64, end: i64, scratch: i64) {
        // SAFETY: the mapping holds a function of this type, and each test passes the memory that its kernel uses.
        let entry: Entry = unsafe { std::mem::transmute(self.0.as_ptr()) };
        let _flushing = FlushDenormals::start();
        entry(arguments.as_ptr(), first, end, scratch);
    }
}

pub fn address<T>(items: &mut [T]) -> i64 {
    items.as_mut_ptr() as i64
}

/// Unoptimised callers keep nothing in these registers, so no other test would notice.
#[cfg(target_arch = "aarch64")]
#[test]
fn a_kernel_keeps_its_callers_registers() {
    let kernel = compile(|k| {
        let at = |i: usize| k.add(k.argument(0), 8 * i);
        let values: Vec<_> = (0..40).map(|i| (k.load_i64(at(i)), k.load(tfuse_codegen::Lane::I64, at(i), 1))).collect();
        for (i, (scalar, vector)) in values.into_iter().enumerate() {
            k.store_i64(at(i), scalar);
            k.store(at(i), vector, 1);
        }
    });
    let mut cells = [-1i64; 40];
    let (arguments, mut kept) = ([address(&mut cells)], [1i64, 2, 3, 4]);
    // SAFETY: the kernel follows the C convention, and touches only `cells`.
    unsafe {
        std::arch::asm!(
            "blr {}", in(reg) kernel.0.as_ptr(), in("x0") arguments.as_ptr(),
            inout("x20") kept[0], inout("x28") kept[1], inout("v8") kept[2], inout("v15") kept[3], clobber_abi("C"),
        );
    }
    assert_eq!(kept, [1, 2, 3, 4]);
}
