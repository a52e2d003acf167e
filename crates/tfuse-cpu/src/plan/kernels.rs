//! A plan's machine code, with each kernel in it once.

use rustc_hash::{FxBuildHasher, FxHashMap};
use std::any::Any;
use std::hash::{BuildHasher, Hash};
use tfuse_runtime::{ALIGNMENT, Kernel, KernelId};

#[derive(Default)]
pub(super) struct Kernels {
    code: Vec<u8>,
    kernels: Vec<Kernel>,
    /// The specification of each kernel.
    specs: Vec<Box<dyn Any>>,
    by_hash: FxHashMap<u64, Vec<KernelId>>,
}

impl Kernels {
    pub(super) fn get_or_add<S: Hash + Eq + 'static>(
        &mut self,
        name: &str,
        spec: S,
        generate: impl FnOnce() -> Vec<u8>,
    ) -> KernelId {
        let alike = self.by_hash.entry(FxBuildHasher.hash_one((name, &spec))).or_default();
        let is_same = |id: &KernelId| self.kernels[id.0].name == name && self.specs[id.0].downcast_ref() == Some(&spec);
        if let Some(id) = alike.iter().copied().find(is_same) {
            return id;
        }
        let (id, offset) = (KernelId(self.kernels.len()), self.code.len().next_multiple_of(ALIGNMENT));
        self.code.resize(offset, 0);
        self.code.extend(generate());
        self.kernels.push(Kernel { name: name.into(), offset });
        self.specs.push(Box::new(spec));
        alike.push(id);
        id
    }

    pub(super) fn finish(self) -> (Vec<u8>, Vec<Kernel>) {
        (self.code, self.kernels)
    }
}
