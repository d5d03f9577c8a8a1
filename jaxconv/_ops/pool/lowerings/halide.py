"""Pools in Halide kernels, whose vectors run along channels or along rows."""

from jaxconv import _halide

LOWERING = _halide.lowering(
    ["pool", "rows"], ["sum_pool", "sum_pool_grad", "max_pool", "max_pool_winner", "max_pool_grad"]
)
