//! GIF. As in TensorFlow, the canvas has the size of the largest frame, and each frame is drawn over the last.

use super::invalid;
use crate::zeroed;
use gif::{DecodeOptions, Frame};
use tfuse_tensor::{Budget, Result, Tensor, bail, ensure};

/// The result is `[frames, height, width, 3]`.
pub fn decode(file: &[u8], channels: usize, first_only: bool, budget: &Budget) -> Result<Tensor> {
    ensure!(matches!(channels, 0 | 3), "a GIF image has 3 channels, not {channels}");
    let [count, height, width] = measure(file, budget)?;
    let shape = [if first_only { 1 } else { count }, height, width, 3];
    let mut pixels: Vec<u8> = zeroed(&shape, budget)?;
    let (mut decoder, size) = (DecodeOptions::new().read_info(file).map_err(invalid("GIF"))?, height * width * 3);
    for start in (0..pixels.len()).step_by(size) {
        budget.check_time()?;
        let Some(frame) = decoder.next_frame_info().map_err(invalid("GIF"))?.cloned() else { break };
        let mut indices = vec![0; decoder.buffer_size()];
        decoder.read_into_buffer(&mut indices).map_err(invalid("GIF"))?;
        pixels.copy_within(start.saturating_sub(size)..start, start);
        draw(&frame, &indices, decoder.palette().map_err(invalid("GIF"))?, &mut pixels[start..][..size], width)?;
    }
    Tensor::new(&shape, pixels)
}

/// The number of frames, and their largest height and width, found without decompressing them.
fn measure(file: &[u8], budget: &Budget) -> Result<[usize; 3]> {
    let mut options = DecodeOptions::new();
    options.skip_frame_decoding(true);
    let mut decoder = options.read_info(file).map_err(invalid("GIF"))?;
    let (mut count, mut height, mut width) = (0, 0, 0);
    while let Some(frame) = decoder.next_frame_info().map_err(invalid("GIF"))? {
        budget.check_time()?;
        (count, height, width) = (count + 1, height.max(frame.height), width.max(frame.width));
    }
    ensure!(height > 0 && width > 0, "invalid GIF: it has no pixels");
    Ok([count, height.into(), width.into()])
}

fn draw(frame: &Frame, indices: &[u8], palette: &[u8], canvas: &mut [u8], width: usize) -> Result<()> {
    let lines = canvas.as_chunks_mut::<3>().0.chunks_exact_mut(width).skip(frame.top.into());
    for (line, indices) in lines.zip(indices.chunks_exact(frame.width.max(1).into())) {
        for (pixel, &index) in line.iter_mut().skip(frame.left.into()).zip(indices) {
            match palette.as_chunks().0.get(usize::from(index)) {
                _ if frame.transparent == Some(index) => {}
                Some(colour) => *pixel = *colour,
                None => bail!("invalid GIF: colour {index} is not in a palette of {}", palette.len() / 3),
            }
        }
    }
    Ok(())
}
