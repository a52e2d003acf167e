"""Resampling, colour, and windows over images."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, floats, integers, refuses

raw = tf.raw_ops
IMAGES = floats(2, 7, 9, 3)
SIZES = [[7, 9], [3, 4], [16, 23], [1, 1], [2, 20]]
BOXES = np.float32([[0, 0, 1, 1], [0.1, 0.2, 0.7, 0.6], [0.9, 0.8, 0.2, 0.1], [-0.3, 0.5, 0.5, 1.4]])
# Every order of the channels, with ties, greys and negative levels.
COLOURS = np.float32([list(itertools.product([-0.2, 0, 0.3, 0.55, 1], repeat=3))])


@pytest.mark.parametrize("grid", [{}, {"align_corners": True}, {"half_pixel_centers": True}], ids=str)
@pytest.mark.parametrize("images", [IMAGES, integers(1, 2, 1, 4, dtype=np.uint8)], ids=["float", "tiny"])
def test_bicubic(grid, images):
    agrees(lambda x: [raw.ResizeBicubic(images=x, size=size, **grid) for size in SIZES], images)


@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize("images", [IMAGES, integers(1, 2, 1, 4, dtype=np.uint8)], ids=["float", "tiny"])
def test_area(corners, images):
    agrees(lambda x: [raw.ResizeArea(images=x, size=size, align_corners=corners) for size in SIZES], images)


def test_fed_sizes():
    agrees(lambda x, size: raw.ResizeBicubic(images=x, size=size), IMAGES, [4, 5])
    for size in [0, 5], [-1, 5], [3]:
        refuses(lambda x, size: raw.ResizeArea(images=x, size=size), IMAGES, size)


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize(
    "kernel", ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]
)
def test_scale_and_translate(kernel, antialias):
    def moved(x):
        moves = [([0.5, 2.0], [0.0, 0.0]), ([1.7, 0.3], [2.5, -1.2]), ([1.0, 1.0], [0.5, 0.0])]
        options = {"kernel_type": kernel, "antialias": antialias}
        return [raw.ScaleAndTranslate(images=x, size=[8, 11], scale=s, translation=t, **options) for s, t in moves]

    agrees(moved, IMAGES)


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
@pytest.mark.parametrize("size", [[1, 1], [5, 4]])
def test_crop_and_resize(method, size):
    def crop(x, boxes, owners):
        return tf.image.crop_and_resize(x, boxes, owners, size, method, extrapolation_value=-3)

    agrees(crop, IMAGES, BOXES, [0, 1, 1, 0])
    agrees(crop, integers(1, 4, 4, 1), BOXES[:0], np.int32([]))
    refuses(crop, IMAGES, BOXES, [0, 2, 1, 0], match="image 2")


@pytest.mark.parametrize("name", ["ExtractGlimpse", "ExtractGlimpseV2"])
def test_glimpses(name):
    def glimpses(x, offsets):
        options = {"input": x, "size": [3, 4], "offsets": offsets, "uniform_noise": False, "noise": "zero"}
        flags = itertools.product([False, True], repeat=2)
        return [getattr(raw, name)(centered=c, normalized=n, **options) for c, n in flags]

    agrees(glimpses, floats(4, 7, 9, 2), [[0.0, 0.0], [0.4, -0.9], [5.0, 6.5], [-2.0, 1.0]])


@pytest.mark.parametrize("fill", ["CONSTANT", "REFLECT", "WRAP", "NEAREST"])
@pytest.mark.parametrize("interpolation", ["NEAREST", "BILINEAR"])
def test_projective_transform(interpolation, fill):
    def project(x, transforms):
        options = {"images": x, "transforms": transforms, "output_shape": [8, 10], "interpolation": interpolation}
        return [
            raw.ImageProjectiveTransformV3(fill_mode=fill, fill_value=7, **options),
            raw.ImageProjectiveTransformV2(fill_mode=fill, **options),
        ]

    transforms = np.float32([[3.1, -2.6, -9, 1.2, 4.4, -20.5, 0, 0], [1, 0.2, 0.5, 0, 1, 0, -0.25, 0.01]])
    agrees(project, IMAGES, transforms)
    agrees(project, integers(2, 1, 6, 2, dtype=np.uint8), transforms[:1])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_colour_spaces(dtype):
    agrees(lambda x: [raw.RGBToHSV(images=x), raw.HSVToRGB(images=x)], COLOURS.astype(dtype))
    refuses(lambda x: raw.RGBToHSV(images=x), floats(2, 4, dtype=dtype))


@pytest.mark.parametrize("amount", [0.0, 0.3, -0.9, 2.5])
def test_adjustments(amount):
    agrees(lambda x, delta: raw.AdjustHue(images=x, delta=delta), COLOURS, amount)
    agrees(lambda x, scale: raw.AdjustSaturation(images=x, scale=scale), COLOURS, amount)
    agrees(lambda x, factor: raw.AdjustContrastv2(images=x, contrast_factor=factor), IMAGES, amount)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_drawing(channels):
    def draw(x, boxes):
        palettes = [floats(3, 4), floats(0, 4)]
        drawn = [raw.DrawBoundingBoxesV2(images=x, boxes=boxes, colors=colours) for colours in palettes]
        return [raw.DrawBoundingBoxes(images=x, boxes=boxes), *drawn]

    boxes = np.sort(floats(2, 14, 2, 2) * 0.5 + 0.5, axis=2).reshape(2, 14, 4)
    agrees(draw, floats(2, 40, 50, channels), np.concatenate([boxes, [BOXES, BOXES]], axis=1))


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_dilation(padding, dtype):
    def dilate(x, weights):
        steps = [([1, 1, 1, 1], [1, 2, 3, 1]), ([1, 2, 3, 1], [1, 1, 1, 1])]
        return [raw.Dilation2D(input=x, filter=weights, strides=s, rates=r, padding=padding) for s, r in steps]

    agrees(dilate, (IMAGES * 9).astype(dtype), (floats(3, 2, 3) * 9).astype(dtype))


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("across_batch", [False, True])
def test_max_pool_with_argmax(padding, across_batch):
    images = IMAGES.round()
    images[0, 0, 0], images[1, 3, 3], images[1, :3, :3] = np.nan, np.nan, -np.inf
    options = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "include_batch_in_index": across_batch}
    agrees(lambda x: raw.MaxPoolWithArgmax(input=x, padding=padding, **options), images)
