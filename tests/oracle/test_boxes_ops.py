"""Non-maximum suppression."""

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, floats, refuses

raw = tf.raw_ops


def boxes(*shape):
    return (floats(*shape, 4) * 0.3 + 0.5).round(1)


def tied_scores(*shape):
    return floats(*shape).round(1)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(("count", "limit"), [(60, 100), (60, 5), (60, 0), (0, 3)])
def test_versions(count, limit, dtype):
    def suppress(boxes, scores, limit):
        v2 = {"boxes": boxes, "scores": scores, "max_output_size": limit, "iou_threshold": dtype(0.25)}
        v3 = {**v2, "score_threshold": dtype(-0.5)}
        return [
            raw.NonMaxSuppressionV2(**v2),
            raw.NonMaxSuppressionV3(**v3),
            [raw.NonMaxSuppressionV4(**v3, pad_to_max_output_size=pad) for pad in (False, True)],
            [raw.NonMaxSuppressionV5(**v3, soft_nms_sigma=dtype(sigma)) for sigma in (0, 0.3)],
            raw.NonMaxSuppressionV5(**v3, soft_nms_sigma=dtype(1), pad_to_max_output_size=True),
        ]

    agrees(suppress, boxes(count).astype(dtype), tied_scores(count).astype(dtype), limit)


def test_scores_and_boxes_that_are_not_finite():
    corners, scores = boxes(12), tied_scores(12)
    corners[5, 1], corners[6, 2], scores[:4] = np.nan, np.inf, [np.nan, -np.inf, np.inf, -0.0]
    agrees(lambda b, s: raw.NonMaxSuppression(boxes=b, scores=s, max_output_size=20), corners, scores)
    agrees(lambda b, s: tf.image.non_max_suppression(b, s, 20), corners, scores)


def test_given_overlaps():
    agrees(lambda o, s: tf.image.non_max_suppression_overlaps(o, s, 9, 1.2, -1), floats(20, 20), tied_scores(20))
    refuses(lambda o, s: tf.image.non_max_suppression_overlaps(o, s, 9), floats(3, 4), floats(3))


@pytest.mark.parametrize(("count", "limit", "threshold"), [(4, 3, 0.5), (5, -1, 0.5), (5, 3, 1.5)])
def test_refusals(count, limit, threshold):
    refuses(tf.image.non_max_suppression, boxes(5), floats(count), limit, threshold)


@pytest.mark.parametrize("variants", [1, 7])
@pytest.mark.parametrize(("class_limit", "limit", "floor"), [(2, 20, 0.0), (30, 100, 0.3), (90, 500, -9.0)])
def test_combined_breaks_ties_as_tensorflow_does(variants, class_limit, limit, floor):
    def suppress(boxes, scores):
        arguments = [boxes, scores, class_limit, limit, 0.4, floor]
        return [tf.image.combined_non_max_suppression(*arguments, flag, flag) for flag in (False, True)]

    agrees(suppress, boxes(2, 80, variants), tied_scores(2, 80, 7))


def test_combined_edges():
    def suppress(boxes, scores, limit):
        return tf.image.combined_non_max_suppression(boxes, scores, 3, limit, pad_per_class=True)

    agrees(suppress, boxes(2, 0, 1), floats(2, 0, 3), 4)
    refuses(suppress, boxes(2, 5, 2), floats(2, 5, 3), 4)
    refuses(suppress, boxes(2, 5, 1), floats(2, 5, 3), 0)
