//! Which inputs each output of a convolution or a pooling sees.

use crate::layout::Odometer;
use tfuse_ir::Window;
use tfuse_tensor::{Result, Shape, Tensor, ensure};

/// One input pixel under a window.
#[derive(Clone, Copy)]
pub(crate) struct Tap {
    /// The row-major position in the window.
    pub place: usize,
    /// The row-major position among the input's pixels, over the whole batch.
    pub pixel: usize,
}

struct Axis {
    size: usize,
    stride: i128,
    dilation: i128,
    before: i128,
    input: usize,
}

/// Windows over one input, with their symbols evaluated.
pub(crate) struct Sweep {
    axes: Vec<Axis>,
    /// The result's batch and spatial sizes.
    pixels: Shape,
    /// Whether the windows lie over the result, one for each input pixel, rather than over the input.
    pub transposed: bool,
    has_input: bool,
}

impl Sweep {
    pub fn new(x: &Tensor, windows: &[Window], transposed: bool, symbols: &[i64]) -> Result<Self> {
        let shape = x.shape();
        ensure!(shape.len() == windows.len() + 2, "expected {} dimensions, not the shape {shape:?}", windows.len() + 2);
        let (mut axes, mut pixels) = (Vec::new(), Shape::from_slice(&shape[..1]));
        for (window, &input) in windows.iter().zip(&shape[1..]) {
            let Window { size, stride, dilation, .. } = *window;
            ensure!(size.min(stride).min(dilation) > 0, "a window's size, stride and dilation must be positive");
            let before = window.before.evaluate(symbols)?.into();
            axes.push(Axis { size, stride: stride as i128, dilation: dilation as i128, before, input });
            pixels.push(window.output.evaluate_size(symbols)?);
        }
        Ok(Self { axes, pixels, transposed, has_input: !x.is_empty() })
    }

    pub fn window(&self) -> impl Iterator<Item = usize> {
        self.axes.iter().map(|axis| axis.size)
    }

    pub fn result_shape(&self, channels: usize) -> Shape {
        self.pixels.iter().copied().chain([channels]).collect()
    }

    /// Visits the result's pixels in order, each with its taps that are not padding.
    pub fn for_each(&self, visit: &mut dyn FnMut(&[Tap]) -> Result<()>) -> Result<()> {
        let (mut taps, mut outer, mut along) = (Vec::new(), Vec::new(), Vec::new());
        let mut odometer = Odometer::new(&self.pixels);
        while let Some(index) = odometer.advance() {
            taps.clear();
            if self.has_input {
                taps.push(Tap { place: 0, pixel: index[0] });
                for (axis, &output) in self.axes.iter().zip(&index[1..]) {
                    along.clear();
                    axis.find_taps(output as i128, self.transposed, &mut along);
                    std::mem::swap(&mut taps, &mut outer);
                    taps.clear();
                    outer.iter().for_each(|outer| taps.extend(along.iter().map(|inner| axis.nest(outer, inner))));
                }
            }
            visit(&taps)?;
        }
        Ok(())
    }
}

impl Axis {
    fn find_taps(&self, output: i128, transposed: bool, taps: &mut Vec<Tap>) {
        let last = self.input as i128 - 1;
        if transposed {
            let origin = output + self.before;
            for place in self.places_between(origin - last * self.stride, origin) {
                let distance = origin - place * self.dilation;
                if distance % self.stride == 0 {
                    taps.push(Tap { place: place as usize, pixel: (distance / self.stride) as usize });
                }
            }
        } else {
            let origin = output * self.stride - self.before;
            for place in self.places_between(-origin, last - origin) {
                taps.push(Tap { place: place as usize, pixel: (origin + place * self.dilation) as usize });
            }
        }
    }

    /// The places whose distance from the window's start lies in `low..=high`.
    fn places_between(&self, low: i128, high: i128) -> std::ops::Range<i128> {
        let first = (low.max(0) + self.dilation - 1) / self.dilation;
        first..(high.div_euclid(self.dilation) + 1).min(self.size as i128)
    }

    fn nest(&self, outer: &Tap, inner: &Tap) -> Tap {
        // Only a pooling's window can have so many places that this wraps, and it does not read them.
        let place = outer.place.wrapping_mul(self.size).wrapping_add(inner.place);
        Tap { place, pixel: outer.pixel * self.input + inner.pixel }
    }
}
