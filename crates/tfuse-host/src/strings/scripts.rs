//! The writing system of each code point.

use crate::arguments;
use regex_syntax::hir::{Class, HirKind};
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Tensor};

/// ISO 15924's names, in the order of ICU's numbers.
const SCRIPTS: &str = "\
    Zyyy Zinh Arab Armn Beng Bopo Cher Copt Cyrl Dsrt Deva Ethi Geor Goth Grek Gujr Guru Hani Hang Hebr Hira Knda Kana \
    Khmr Laoo Latn Mlym Mong Mymr Ogam Ital Orya Runr Sinh Syrc Taml Telu Thaa Thai Tibt Cans Yiii Tglg Hano Buhd Tagb \
    Brai Cprt Limb Linb Osma Shaw Tale Ugar Hrkt Bugi Glag Khar Sylo Talu Tfng Xpeo Bali Batk Blis Brah Cham Cirt Cyrs \
    Egyd Egyh Egyp Geok Hans Hant Hmng Hung Inds Java Kali Latf Latg Lepc Lina Mand Maya Mero Nkoo Orkh Perm Phag Phnx \
    Plrd Roro Sara Syre Syrj Syrn Teng Vaii Visp Xsux Zxxx Zzzz Cari Jpan Lana Lyci Lydi Olck Rjng Saur Sgnw Sund Moon \
    Mtei Armi Avst Cakm Kore Kthi Mani Phli Phlp Phlv Prti Samr Tavt Zmth Zsym Bamu Lisu Nkgb Sarb Bass Dupl Elba Gran \
    Kpel Loma Mend Merc Narb Nbat Palm Sind Wara Afak Jurc Mroo Nshu Shrd Sora Takr Tang Wole Hluw Khoj Tirh Aghb Mahj \
    Ahom Hatr Modi Mult Pauc Sidd Adlm Bhks Marc Newa Osge Hanb Jamo Zsye Gonm Soyo Zanb Dogr Gong Maka Medf Rohg Sogd \
    Sogo Elym Hmnp Nand Wcho Chrs Diak Kits Yezi \
    ";

const COMMON: i32 = 0;
const UNKNOWN: i32 = 103;
const INVALID: i32 = -1;

/// That of the ICU in TensorFlow.
const UNICODE_VERSION: &str = "13.0";

/// Two marks that a later version moved to Han.
const ONCE_COMMON: [i32; 2] = [0x16fe2, 0x16fe3];

/// The first and last code points of each run, and its script, in order.
static RUNS: LazyLock<Vec<(i32, i32, i32)>> = LazyLock::new(|| {
    let mut runs = Vec::new();
    for (script, name) in (0..).zip(SCRIPTS.split_whitespace()) {
        // Some of the names are those of variants, which no code point has.
        if let Ok(parsed) = regex_syntax::parse(&format!(r"[\p{{sc={name}}}&&\p{{age={UNICODE_VERSION}}}]"))
            && let HirKind::Class(Class::Unicode(class)) = parsed.kind()
        {
            runs.extend(class.iter().map(|range| (range.start() as i32, range.end() as i32, script)));
        }
    }
    runs.sort_unstable();
    runs
});

fn script(code: i32) -> i32 {
    match RUNS.get(RUNS.partition_point(|&(_, last, _)| last < code)) {
        _ if !(0..=char::MAX as i32).contains(&code) => INVALID,
        _ if ONCE_COMMON.contains(&code) => COMMON,
        Some(&(first, _, script)) if first <= code => script,
        _ => UNKNOWN,
    }
}

/// `(code points) -> scripts`, as ICU numbers them.
#[derive(Debug, Serialize, Deserialize)]
pub struct UnicodeScript;

#[tfuse_ir::tagged]
impl HostOp for UnicodeScript {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [mut codes] = arguments(inputs)?;
        codes.as_slice_mut()?.iter_mut().for_each(|code| *code = script(*code));
        Ok(vec![codes])
    }
}
