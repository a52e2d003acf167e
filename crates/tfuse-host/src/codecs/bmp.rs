//! BMP, as TensorFlow reads it: plain rows of 8, 24 or 32 bits a pixel. It ignores palettes and bit masks, which a
//! general decoder would apply.

use crate::zeroed;
use tfuse_tensor::{Budget, Result, Tensor, bail, ensure};

/// The result is `[1, height, width, channels]`.
pub fn decode(file: &[u8], channels: usize, budget: &Budget) -> Result<Tensor> {
    ensure!(channels != 1, "a BMP image cannot be decoded to 1 channel");
    let Some(header) = file.first_chunk::<32>() else { bail!("invalid BMP: the header is cut short") };
    let field = |at: usize| i32::from_le_bytes(std::array::from_fn(|byte| header[at + byte]));
    let (start, width, signed_height, bits) = (field(10), field(18), field(22), field(28) as u16);
    let stored = usize::from(bits / 8);
    ensure!(matches!(stored, 1 | 3 | 4), "a BMP image must have 8, 24 or 32 bits a pixel, not {bits}");
    ensure!(width > 0 && signed_height != 0, "invalid BMP: its size is {width} by {signed_height}");
    let (width, height) = (width as usize, signed_height.unsigned_abs() as usize);
    let pitch = (width * stored).next_multiple_of(4);
    let rows = file.get(start as usize..).unwrap_or_default();
    ensure!(
        pitch.checked_mul(height) == Some(rows.len()),
        "invalid BMP: {} bytes are not {height} rows of {width} pixels",
        rows.len()
    );
    let channels = if channels == 0 { stored } else { channels };
    let shape = [1, height, width, channels];
    let mut pixels = zeroed(&shape, budget)?;
    for (y, line) in pixels.chunks_exact_mut(width * channels).enumerate() {
        let row = &rows[pitch * if signed_height < 0 { y } else { height - 1 - y }..];
        for (pixel, source) in line.chunks_exact_mut(channels).zip(row.chunks_exact(stored)) {
            let colour = match *source {
                [blue, green, red, alpha] => [red, green, blue, alpha],
                [blue, green, red] => [red, green, blue, u8::MAX],
                _ => [source[0], source[0], source[0], u8::MAX],
            };
            pixel.copy_from_slice(&colour[..channels]);
        }
    }
    Tensor::new(&shape, pixels)
}
