"""Runs TensorFlow models as native vector code, with no TensorFlow installed.

model = tfuse.load("path/to/saved_model")
outputs = model.run({"image": array})
"""

from tfuse._convert import convert
from tfuse._native import Error, Model, TensorInfo, __version__, load
from tfuse._quantize import quantize

__all__ = ["Error", "Model", "TensorInfo", "__version__", "convert", "load", "quantize"]
