"""The algorithms for convolutions, one to a file."""

from jaxconv._ops.conv.lowerings import fft, lax, matmul, nhwc, shift, winograd

ALL = [module.LOWERING for module in (lax, shift, matmul, nhwc, winograd, fft)]
