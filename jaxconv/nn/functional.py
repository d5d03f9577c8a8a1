"""Functions with the names, argument order and defaults of `paddle.nn.functional`."""

from jaxconv._functional.adaptive import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
)
from jaxconv._functional.conv import conv1d, conv2d, conv3d
from jaxconv._functional.conv_transpose import conv1d_transpose, conv2d_transpose, conv3d_transpose
from jaxconv._functional.fractional import (
    fractional_avg_pool2d,
    fractional_avg_pool3d,
    fractional_max_pool2d,
    fractional_max_pool3d,
)
from jaxconv._functional.interpolate import interpolate
from jaxconv._functional.pad import pad
from jaxconv._functional.patches import fold, fold1d, fold3d, unfold, unfold1d, unfold3d
from jaxconv._functional.pool import (
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    lp_pool1d,
    lp_pool2d,
    lp_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
)
from jaxconv._functional.shuffle import pixel_shuffle, pixel_unshuffle
from jaxconv._functional.unpool import max_unpool1d, max_unpool2d, max_unpool3d

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "conv1d",
    "conv1d_transpose",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "fold",
    "fold1d",
    "fold3d",
    "fractional_avg_pool2d",
    "fractional_avg_pool3d",
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "interpolate",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
    "pad",
    "pixel_shuffle",
    "pixel_unshuffle",
    "unfold",
    "unfold1d",
    "unfold3d",
]
