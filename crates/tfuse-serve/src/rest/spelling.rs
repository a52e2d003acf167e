//! Values as TensorFlow Serving prints them, which some clients compare as text.

use std::io::{self, Write};
use tfuse::DType;
use tfuse_json::Style;

pub const STYLE: Style =
    Style { separator: ",", real: write_real, text: |out, text| Ok(serde_json::to_writer(out, text)?) };

/// A float32 times any of these is exact as a float64.
const POWERS: [f64; 13] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12];

/// C's `%g` with six digits if that reads back as the same float, and else with as many as always do.
fn write_real(out: &mut dyn Write, real: f64, dtype: DType) -> io::Result<()> {
    let (size, is_double) = (real.abs(), dtype == DType::F64);
    let round = |precision| {
        let quick = if is_double { None } else { Decimal::of_single(size, precision) };
        quick.unwrap_or_else(|| Decimal::of(size, precision, is_double))
    };
    let decimal =
        Some(round(6)).filter(|short| short.reads_back).unwrap_or_else(|| round(if is_double { 17 } else { 9 }));
    decimal.write(out, real.is_sign_negative())
}

/// A number that is not negative, rounded to some significant digits.
struct Decimal {
    digits: u64,
    precision: i32,
    /// That of the first digit.
    exponent: i32,
    reads_back: bool,
}

impl Decimal {
    fn of(size: f64, precision: i32, is_double: bool) -> Self {
        let text = format!("{size:.*e}", precision as usize - 1);
        let reads_back = if is_double { text.parse() == Ok(size) } else { text.parse() == Ok(size as f32) };
        let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
        let digits =
            mantissa.bytes().filter(u8::is_ascii_digit).fold(0, |digits, digit| 10 * digits + u64::from(digit - b'0'));
        Self { digits, precision, exponent: exponent.parse().unwrap_or(0), reads_back }
    }

    /// The same with no text in between, for the float32s that one exact product brings to that many digits.
    fn of_single(size: f64, precision: i32) -> Option<Self> {
        let (least, most) = (POWERS[precision as usize - 1], POWERS[precision as usize]);
        let shift = POWERS.iter().position(|power| size * power >= least)?;
        let digits = Some((size * POWERS[shift]).round_ties_even()).filter(|&digits| digits < most)?;
        let reads_back = (digits / POWERS[shift]) as f32 == size as f32;
        Some(Self { digits: digits as u64, precision, exponent: precision - 1 - shift as i32, reads_back })
    }

    /// As `%g` does, but with `.0` after a whole number.
    fn write(&self, out: &mut dyn Write, is_negative: bool) -> io::Result<()> {
        let mut buffer = [b'0'; 17];
        let all = &mut buffer[..self.precision as usize];
        all.iter_mut().rev().fold(self.digits, |rest, digit| {
            *digit += (rest % 10) as u8;
            rest / 10
        });
        let significant = all.iter().rposition(|&digit| digit != b'0').map_or(1, |last| last + 1);
        let is_scientific = !(-4..self.precision).contains(&self.exponent);
        let (whole, zeros, fraction): (&[u8], usize, &[u8]) = match usize::try_from(self.exponent) {
            _ if is_scientific => (&all[..1], 0, &all[1..significant]),
            Ok(exponent) if exponent + 1 >= significant => (&all[..=exponent], 1, &[]),
            Ok(exponent) => (&all[..=exponent], 0, &all[exponent + 1..significant]),
            Err(_) => (b"0", (-1 - self.exponent) as usize, &all[..significant]),
        };
        let (sign, has_point) = (usize::from(is_negative), usize::from(zeros + fraction.len() > 0));
        for part in [&b"-"[..sign], whole, &b".000"[..has_point + zeros], fraction] {
            out.write_all(part)?;
        }
        if is_scientific { write!(out, "e{:+03}", self.exponent) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(real: impl Into<f64>, dtype: DType) -> String {
        let mut out = Vec::new();
        write_real(&mut out, real.into(), dtype).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn floats_are_spelled_as_tensorflow_serving_does() {
        for text in [
            "0.1",
            "2.0",
            "0.333333343",
            "555557.5",
            "9e+06",
            "3e-05",
            "-0.0",
            "0.000125",
            "100000.0",
            "1234567.0",
            "1.4013e-45",
        ] {
            assert_eq!(spelled(text.parse::<f32>().unwrap(), DType::F32), text);
        }
        for text in ["0.1", "0.33333333333333331", "-1e+300", "123456789.0"] {
            assert_eq!(spelled(text.parse::<f64>().unwrap(), DType::F64), text);
        }
    }

    #[test]
    fn the_quick_way_agrees_with_the_general_one() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let digits = if rng.bool() { rng.u32(..1_000_000) as f32 } else { rng.f32() * 1e6 };
            let size = f64::from(digits / 10f32.powi(rng.i32(-3..14)));
            assert_eq!(spelled(size, DType::F32).parse(), Ok(size as f32));
            for quick in [6, 9].into_iter().filter_map(|precision| Decimal::of_single(size, precision)) {
                let general = Decimal::of(size, quick.precision, false);
                assert_eq!(
                    (quick.digits, quick.exponent, quick.reads_back),
                    (general.digits, general.exponent, general.reads_back)
                );
            }
        }
    }
}
