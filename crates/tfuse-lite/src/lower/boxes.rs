//! Non-maximum suppression, as a loop. LiteRT's own kernel differs from TensorFlow's in ties and in flipped boxes.

use super::Lowering;
use crate::graph::{Builtin, Code, Field, Id, Slot, type_code};
use tfuse_tensor::{DType, Result, Tensor, unsupported};

/// A vector for each side of the boxes, and one of their areas.
struct Boxes {
    low: [Id; 2],
    high: [Id; 2],
    areas: Id,
}

impl Lowering<'_> {
    /// The chosen boxes' indices, their scores and their number.
    pub(super) fn suppress(&self, inputs: &[Id], pad: bool) -> Result<Vec<Id>> {
        let &[boxes, scores, limit, most_overlap, least_score, sigma] = inputs else {
            unsupported!("it lacks an input")
        };
        let is_hard = self.data(sigma) == Some(Tensor::scalar(0f32));
        if !is_hard || self.dtype(boxes) != DType::F32 || self.sizes(boxes).len() != 2 || self.sizes(scores).len() != 1
        {
            unsupported!("builtin ops suppress only float32 boxes, and lower no scores");
        }
        // One more box, which is never chosen, keeps the vectors from being empty.
        let one_more = |x: Id| self.concat(&[x, self.constant(Tensor::vector(vec![f32::MIN]))], 0);
        let [top, left, bottom, right] =
            [0.0, 1.0, 2.0, 3.0].map(|side| one_more(self.gather(boxes, self.scalar(DType::I32, side), 1)));
        let (low, high) =
            ([self.min(top, bottom), self.min(left, right)], [self.max(top, bottom), self.max(left, right)]);
        let boxes = Boxes { low, high, areas: self.mul(self.sub(high[0], low[0]), self.sub(high[1], low[1])) };
        let (gone, limit) = (f64::from(f32::MIN), self.as_size(limit));
        let candidates = one_more(self.select(self.less(least_score, scores), scores, gone));
        let room = if pad { limit } else { self.min(limit, self.axis_size(scores, 0)) };
        let initial = [candidates, self.broadcast(self.zero(DType::I32), self.add(room, 1.0)), self.ints([0])];
        let (variables, positions) = (initial.map(|id| self.like(id)), self.iota(self.axis_size(candidates, 0)));

        let condition = self.region(&variables, |now| {
            let is_any_left = self.less(gone, self.reduce(Builtin::ReduceMax, now[0], &[0]));
            Ok(vec![self.binary(Builtin::And, is_any_left, self.less(now[2], room))])
        })?;
        let body = self.region(&variables, |now| {
            let (fields, scalar) =
                (vec![(0, Field::Byte(type_code(DType::I32)))], Slot::new(DType::I32, Some(Vec::new())));
            let best = self.op(Builtin::ArgMax, &[now[0], self.ints([0])], fields, scalar);
            let is_out = self.binary(
                Builtin::Or,
                self.less(most_overlap, self.overlaps(&boxes, best)),
                self.equal(positions, best),
            );
            Ok(vec![
                self.select(is_out, gone, now[0]),
                self.with_rows(now[1], now[2], self.as_size(best)),
                self.add(now[2], 1.0),
            ])
        })?;
        let last =
            self.push(Code::Builtin(Builtin::While), &initial, Vec::new(), vec![condition, body], variables.into());
        let length = if pad { limit } else { last[2] };
        let chosen = self.head(last[1], length);
        let scores = self.select(self.less(self.iota(length), last[2]), self.gather(candidates, chosen, 0), 0.0);
        Ok(vec![chosen, scores, self.reshape(last[2], &[])])
    }

    /// Each box's intersection with one of them, over their union.
    fn overlaps(&self, boxes: &Boxes, index: Id) -> Id {
        let own = |sides: Id| self.gather(sides, index, 0);
        let [height, width] = [0, 1].map(|axis| {
            let (low, high) = (boxes.low[axis], boxes.high[axis]);
            self.max(self.sub(self.min(high, own(high)), self.max(low, own(low))), 0.0)
        });
        let shared = self.mul(height, width);
        self.select(
            self.less(0.0, shared),
            self.div(shared, self.sub(self.add(boxes.areas, own(boxes.areas)), shared)),
            0.0,
        )
    }
}
