"""The algorithms for unfold and fold, one to a file."""

from jaxconv._ops.patches.lowerings import halide, lax, slices

ALL = [module.LOWERING for module in (lax, slices, halide)]
