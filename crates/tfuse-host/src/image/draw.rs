//! Drawing the outlines of boxes.

use crate::arguments;
use crate::indexing::sizes;
use itertools::iproduct;
use serde::{Deserialize, Serialize};
use tfuse_eval::{Meter, cast};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, ensure};

const COLOURS: [[f32; 4]; 10] = [
    [1.0, 1.0, 0.0, 1.0],
    [0.0, 0.0, 1.0, 1.0],
    [1.0, 0.0, 0.0, 1.0],
    [0.0, 1.0, 0.0, 1.0],
    [0.5, 0.0, 0.5, 1.0],
    [0.5, 0.5, 0.0, 1.0],
    [0.5, 0.0, 0.0, 1.0],
    [0.0, 0.0, 0.5, 1.0],
    [0.0, 1.0, 1.0, 1.0],
    [1.0, 0.0, 1.0, 1.0],
];

/// `(images, boxes, colours) -> images`. The boxes take turns through the colours, or through a default set.
#[derive(Debug, Serialize, Deserialize)]
pub struct DrawBoxes;

#[tfuse_ir::tagged]
impl HostOp for DrawBoxes {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [images, boxes, colours] = arguments(inputs)?;
        let [batch, height, width, channels] = sizes(&images, "the images")?;
        ensure!(matches!(channels, 1 | 3 | 4), "images must have 1, 3 or 4 channels, not {channels}");
        let ([_, count, _], [_, depth]) = (sizes(&boxes, "the boxes")?, sizes(&colours, "the colours")?);
        ensure!(boxes.shape() == [batch, count, 4], "{batch} images cannot have boxes of shape {:?}", boxes.shape());
        ensure!(depth >= channels, "the colours have {depth} channels, but the images have {channels}");
        let (colours, depth) = match colours.as_slice::<f32>()? {
            [] if channels == 1 => (&[1.0][..], 1),
            [] => (COLOURS.as_flattened(), 4),
            given => (given, depth),
        };
        let mut canvas = cast(&images, DType::F32)?;
        let (pixels, mut meter) = (canvas.as_slice_mut::<f32>()?, Meter::new(budget));
        let each_image = pixels.chunks_exact_mut((height * width * channels).max(1));
        for (image, boxes) in each_image.zip(boxes.as_slice::<f32>()?.as_chunks::<4>().0.chunks_exact(count.max(1))) {
            for (corners, colour) in boxes.iter().zip(colours.chunks_exact(depth).cycle()) {
                meter.spend(8 * (height + width))?;
                let (rows, columns) =
                    (Side::new(corners[0], corners[2], height), Side::new(corners[1], corners[3], width));
                for (y, x) in iproduct!(rows.ends(), columns.span()).chain(iproduct!(rows.span(), columns.ends())) {
                    image[(y * width + x) * channels..][..channels].copy_from_slice(&colour[..channels]);
                }
            }
        }
        Ok(vec![cast(&canvas, images.dtype())?])
    }
}

/// The extent of a box along an axis, in pixels.
struct Side {
    first: i64,
    last: i64,
    length: i64,
}

impl Side {
    fn new(from: f32, to: f32, length: usize) -> Self {
        let [first, last] = [from, to].map(|end| if end.is_nan() { -1 } else { (end * (length - 1) as f32) as i64 });
        Self { first, last, length: length as i64 }
    }

    /// The pixels that are in the image.
    fn span(&self) -> impl Iterator<Item = usize> + Clone {
        (self.first.max(0)..=self.last.min(self.length - 1)).map(|pixel| pixel as usize)
    }

    /// The ends that are in the image.
    fn ends(&self) -> impl Iterator<Item = usize> + Clone {
        let shows = |end: &i64| self.first <= self.last && (0..self.length).contains(end);
        [self.first, self.last].into_iter().filter(shows).map(|pixel| pixel as usize)
    }
}
