//! The machine that an object is for.

use itertools::Itertools;
use target_lexicon::{Aarch64Architecture, Architecture, Environment, OperatingSystem, Triple};
use tfuse_codegen::Isa;
use tfuse_runtime::{Caches, has_feature};
use tfuse_tensor::{Error, Result, bail, ensure};

/// What C compilers call the same levels.
const ALIASES: [(&str, Isa); 3] = [("x86-64-v3", Isa::Avx2), ("x86-64-v4", Isa::Avx512), ("armv8-a", Isa::Neon)];

pub struct Target {
    pub isa: Isa,
    /// Those that kernels are tuned for.
    pub(crate) caches: Caches,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Machine {
    X86_64,
    Aarch64,
}

impl Machine {
    fn of(isa: Isa) -> Self {
        match isa {
            Isa::Avx512Vnni | Isa::Avx512 | Isa::Avx2 => Self::X86_64,
            Isa::NeonDot | Isa::Neon => Self::Aarch64,
        }
    }

    fn of_triple(text: &str) -> Result<Self> {
        let triple = text.to_ascii_lowercase().parse::<Triple>().ok().filter(|triple| {
            matches!(triple.operating_system, OperatingSystem::Linux | OperatingSystem::Unknown)
                && matches!(triple.environment, Environment::Gnu | Environment::Musl | Environment::Unknown)
        });
        match triple.map(|triple| triple.architecture) {
            Some(Architecture::X86_64) => Ok(Self::X86_64),
            Some(Architecture::Aarch64(Aarch64Architecture::Aarch64)) => Ok(Self::Aarch64),
            _ => bail!("tfuse cannot compile for '{text}': only for x86_64-linux-gnu and aarch64-linux-gnu"),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }
}

impl Target {
    /// With a triple alone, the lowest level of that architecture. With neither, this processor.
    pub fn new(triple: Option<&str>, level: Option<&str>) -> Result<Self> {
        let machine = triple.map(Machine::of_triple).transpose()?;
        let portable = |isa| Self { isa, caches: Caches::LEAST };
        let target = match (machine, level.map(str::to_ascii_lowercase).as_deref()) {
            (None, None) | (_, Some("native")) => Self::native()?,
            (Some(Machine::X86_64), None) => portable(Isa::Avx2),
            (Some(Machine::Aarch64), None) => portable(Isa::Neon),
            (_, Some(level)) => portable(named(level)?),
        };
        let (level, own) = (target.isa.name(), target.machine().name());
        ensure!(
            machine.is_none_or(|machine| machine == target.machine()),
            "{level} is a level of {own}, not of the target {}",
            triple.unwrap_or_default()
        );
        Ok(target)
    }

    fn native() -> Result<Self> {
        let isa = Isa::best(has_feature);
        let isa = isa.ok_or_else(|| Error::unsupported("tfuse generates no code for this processor: name a level"))?;
        Ok(Self { isa, caches: Caches::native() })
    }

    pub(crate) fn machine(&self) -> Machine {
        Machine::of(self.isa)
    }
}

fn named(level: &str) -> Result<Isa> {
    let levels = Isa::ALL.iter().map(|&isa| (isa.name(), isa)).chain(ALIASES);
    match levels.clone().find(|(name, _)| *name == level) {
        Some((_, isa)) => Ok(isa),
        None => bail!("there is no level '{level}'; the levels are native, {}", levels.map(|it| it.0).format(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn isa(triple: Option<&str>, level: Option<&str>) -> Result<Isa> {
        Target::new(triple, level).map(|target| target.isa)
    }

    #[test]
    fn triples_are_read_as_each_compiler_spells_them() {
        for triple in ["aarch64-unknown-linux-gnu", "aarch64-linux-gnu", "aarch64-linux-musl", "AArch64", "arm64"] {
            assert_eq!(isa(Some(triple), None), Ok(Isa::Neon), "{triple}");
        }
        assert_eq!(isa(Some("x86_64-pc-linux"), None), Ok(Isa::Avx2));
        assert_eq!(isa(Some("x86_64-linux-gnu"), Some("x86-64-v4")), Ok(Isa::Avx512));
        assert_eq!(isa(None, Some("neon-dot")), Ok(Isa::NeonDot));
    }

    #[test]
    fn other_systems_and_mismatched_levels_are_refused() {
        for triple in ["aarch64-apple-darwin", "x86_64-pc-windows-gnu", "x86_64-linux-gnux32", "aarch64_be", "i686", ""]
        {
            assert!(isa(Some(triple), None).is_err(), "{triple}");
        }
        assert!(isa(Some("aarch64"), Some("avx2")).is_err() && isa(None, Some("sse2")).is_err());
    }
}
