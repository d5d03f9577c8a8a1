"""Pools in Halide kernels, which take a vector of channels at a time."""

from jaxconv import _halide

LOWERING = _halide.lowering(
    ["pool"], ["sum_pool", "sum_pool_grad", "max_pool", "max_pool_winner", "max_pool_grad"]
)
