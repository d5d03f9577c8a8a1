"""All axes at once in a Halide kernel, several vectors of channels at a time."""

from jaxconv import _halide

LOWERING = _halide.lowering("resample", ["resample", "resample_grad"])
