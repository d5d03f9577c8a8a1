"""The algorithms for interpolation, one to a file."""

from jaxconv._ops.resample.lowerings import halide, lax

ALL = [module.LOWERING for module in (lax, halide)]
