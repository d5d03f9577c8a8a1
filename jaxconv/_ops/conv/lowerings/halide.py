"""Direct sums in a Halide kernel, which keeps a tile of results in registers."""

from jaxconv import _halide

LOWERING = _halide.lowering(
    ["contraction", "depthwise"], ["conv", "conv_transpose", "conv_weight_grad"]
)
