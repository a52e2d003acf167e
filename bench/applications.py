"""Keras's applications at two batch sizes: architectures that the kernels were not tuned on."""

from collections.abc import Callable

import tf_keras as keras

from spec import Spec, images

SET = "applications-1"  # names the cache folder: change it whenever a model changes


def application(name: str, side: int, batch: int, pixels: bool = False) -> Callable[[], Spec]:
    def build() -> Spec:
        model = getattr(keras.applications, name)(weights=None, classifier_activation=None)
        for layer in model.layers:
            # Calibration passes over these, and their initial weights shrink each channel by the number of channels.
            if isinstance(layer, keras.layers.SeparableConv2D):
                layer.depthwise_kernel.assign(layer.depthwise_kernel * (layer.depthwise_kernel.shape[2] / 2) ** 0.5)
        return Spec(model, batch, images(side, side, pixels=pixels))

    build.__name__ = f"{name.lower()}_batch{batch}"
    return build


MODELS = [
    application(name, side, batch, pixels)
    for name, side, pixels in (("Xception", 299, False), ("EfficientNetV2B0", 224, True), ("VGG16", 224, False))
    for batch in (1, 8)
]
