//! TensorFlow reads and writes denormal floats as zero.

use std::marker::PhantomData;

/// Makes this thread treat denormals as zero until it is dropped.
pub struct FlushDenormals {
    /// The thread's own mode, if that differs.
    restore: Option<control::Word>,
    same_thread: PhantomData<*const ()>,
}

impl FlushDenormals {
    #[must_use]
    pub fn start() -> Self {
        let before = control::read();
        let flushing = before | control::FLUSH;
        let restore = (flushing != before).then_some(before);
        if restore.is_some() {
            control::write(flushing);
        }
        Self { restore, same_thread: PhantomData }
    }
}

impl Drop for FlushDenormals {
    fn drop(&mut self) {
        if let Some(before) = self.restore {
            control::write(before);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    pub type Word = u32;
    /// MXCSR's flush-to-zero and denormals-are-zero bits.
    pub const FLUSH: Word = 1 << 15 | 1 << 6;

    pub fn read() -> Word {
        let mut word = 0;
        // SAFETY: stores four bytes into `word`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack, preserves_flags)) };
        word
    }

    pub fn write(word: Word) {
        // SAFETY: the word was read from this register, and only the treatment of denormals differs.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const word, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    pub type Word = u64;
    /// FPCR's flush-to-zero bit.
    pub const FLUSH: Word = 1 << 24;

    pub fn read() -> Word {
        let word;
        // SAFETY: only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nomem, nostack, preserves_flags)) };
        word
    }

    pub fn write(word: Word) {
        // SAFETY: the word was read from this register, and only the treatment of denormals differs.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nostack)) };
    }
}

/// TensorFlow keeps denormals on other processors too.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod control {
    pub type Word = u32;
    pub const FLUSH: Word = 0;

    pub fn read() -> Word {
        0
    }

    pub fn write(_: Word) {}
}
