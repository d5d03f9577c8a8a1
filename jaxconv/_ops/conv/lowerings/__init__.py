"""The algorithms for convolutions, one to a file."""

from jaxconv._ops.conv.lowerings import fft, halide, lax, matmul, nhwc, shift, toeplitz, winograd

ALL = [module.LOWERING for module in (lax, shift, matmul, nhwc, toeplitz, halide, winograd, fft)]
