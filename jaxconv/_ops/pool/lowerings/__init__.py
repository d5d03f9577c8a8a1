"""The algorithms for pools, one to a file."""

from jaxconv._ops.pool.lowerings import gather, halide, lax, reshape, slices, stack

ALL = [module.LOWERING for module in (lax, slices, reshape, stack, gather, halide)]
