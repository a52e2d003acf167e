//! The values of numbers in text.

use tfuse::DType;

/// The nearest float, unless the number is too large for one.
pub fn real(text: &str, dtype: DType) -> Option<f64> {
    // Going through a float64 would round twice.
    let real = if dtype == DType::F32 { f64::from(text.parse::<f32>().ok()?) } else { text.parse().ok()? };
    (!real.is_infinite() || !text.contains(|character: char| character.is_ascii_digit())).then_some(real)
}

/// The exact value of a whole number, however it is spelled: `30`, `30.0` or `3e1`.
pub fn whole(text: &str) -> Option<i128> {
    if let Ok(integer) = text.parse() {
        return Some(integer);
    }
    text.parse::<f64>().ok()?;
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (units, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{units}{fraction}");
    let significant = digits.trim_end_matches('0');
    if matches!(significant, "" | "-" | "+") {
        return Some(0);
    }
    let zeros = digits.len() - significant.len();
    let power = i128::from(exponent.parse::<i64>().ok()?) + zeros as i128 - fraction.len() as i128;
    significant.parse::<i128>().ok()?.checked_mul(10i128.checked_pow(power.try_into().ok()?)?)
}
