//! Which part of its result a cluster computes, and along which axis its vectors lie.

use super::program::Epilogue;
use super::{Lowering, View};
use tfuse_ir::{Range, Value, Window};
use tfuse_tensor::{Dim, Result};

#[derive(Clone)]
pub enum Schedule {
    Whole,
    Band(Band),
    /// Vectors run down the columns of matrices. The buffers in this range hold columns, padded to whole tiles.
    Columns(std::ops::Range<usize>),
}

/// One position on the first axis, and a range of the second.
#[derive(Clone)]
pub struct Band {
    pub image: Dim,
    pub rows: Range,
    /// The rows of a window's input that exist, if not all do.
    pub input_rows: Option<Range>,
}

impl Band {
    pub(super) fn image_of(&self, view: &View) -> View {
        view.with(view.layout.sliced_axis(0, Range::new(&self.image, 1)))
    }

    pub(super) fn rows_of(&self, view: &View, rows: &Range) -> View {
        view.with(self.image_of(view).layout.sliced_axis(1, rows.clone()))
    }
}

impl Lowering<'_, '_, '_> {
    /// Whether a cluster's rows and columns change places. Bytes can only be read along rows.
    pub(super) fn runs_down_columns(&self, epilogue: &Epilogue) -> bool {
        let are_wide = epilogue.operands.iter().all(|view| view.dtype.size() > 1);
        matches!(self.schedule, Schedule::Columns(_)) && epilogue.shape.len() == 2 && are_wide
    }

    pub(super) fn is_padded(&self, view: &View) -> bool {
        matches!(&self.schedule, Schedule::Columns(buffers) if buffers.contains(&view.buffer.0))
    }

    pub(super) fn scheduled(&self, epilogue: Epilogue) -> Epilogue {
        let Schedule::Band(band) = &self.schedule else { return epilogue };
        let shape = [&[Dim::ONE, band.rows.size.clone()], &epilogue.shape[2..]].concat();
        let operands = epilogue.operands.iter().map(|view| band.rows_of(view, &band.rows)).collect();
        Epilogue { shape, operands, ..epilogue }
    }

    /// The input of some windows, and the windows, as far as the schedule needs them.
    pub(super) fn windowed(&mut self, input: Value, windows: &[Window]) -> Result<(View, Vec<Window>)> {
        let (input, mut windows) = (self.view(input)?, windows.to_vec());
        let (Schedule::Band(band), Some(window)) = (&self.schedule, windows.first_mut()) else {
            return Ok((input, windows));
        };
        let mut present = band.input_rows.clone().unwrap_or_else(|| Range::whole(&input.shape()[1]));
        let (is_inside, first) =
            (window.is_inside(&input.shape()[1]), &band.rows.start * window.stride - &window.before);
        window.output = band.rows.size.clone();
        if is_inside {
            present = Range::new(&first, window.reach());
        }
        window.before = &present.start - first;
        Ok((band.rows_of(&input, &present), windows))
    }
}
