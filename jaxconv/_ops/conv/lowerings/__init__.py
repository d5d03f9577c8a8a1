"""The algorithms for convolutions, one to a file."""

from jaxconv._ops.conv.lowerings import (
    fft,
    groups,
    halide,
    lax,
    loop,
    matmul,
    nhwc,
    shift,
    toeplitz,
    winograd,
)

_MODULES = lax, shift, loop, matmul, nhwc, groups, toeplitz, halide, winograd, fft
ALL = [module.LOWERING for module in _MODULES]
