"""Which lowering runs a convolution. Every speed threshold for convolutions is here.

On the CPU each candidate gets an estimate of its time, and the least wins. The unit costs are in
nanoseconds, from `python -m benchmarks.lowerings` on two Zen 5 cores under jax 0.10 and 0.12.
"""

import math

import jax.numpy as jnp

from jaxconv._ops.conv import tiles
from jaxconv._ops.conv.lowerings import fft, lax, matmul, nhwc, shift, winograd
from jaxconv._ops.conv.op import Conv

LOWERINGS = {
    "lax": lax,
    "shift": shift,
    "matmul": matmul,
    "nhwc": nhwc,
    "winograd": winograd,
    "fft": fft,
}

_PRODUCT = 0.0055  # A multiply-add in a matrix product.
_FUSED = 0.022  # One in a vectorised loop.
_REDUCED = 0.09  # One in a reduction, which XLA does not vectorise.
_COPY = 0.2  # A cell written and read again.
_SPECTRUM = 2.3  # A cell of a Fourier transform.
_STEPS = 1e5  # Starting the dozen small steps of a lowering with transforms and a guard.


def choose(op: Conv, role: str, platform: str) -> str:
    if role == "conv_weight_grad" and op.sharded and op.groups > 1:
        # XLA partitions lax's grouped form by gathering the whole batch on each device.
        return "shift" if shift.suits(op) else "matmul"
    if platform != "cpu":
        return "lax"
    costs = {"shift": _shift, "matmul": _matmul, "nhwc": _nhwc}
    if op.divisible and not op.direct:
        costs["winograd"] = _winograd
    if not op.sharded and not op.direct:  # XLA gathers the batch for a Fourier transform.
        costs["fft"] = _fft
    sized = op.replace(batch=op.samples)
    times = {name: cost(sized, role) for name, cost in costs.items() if LOWERINGS[name].suits(op)}
    return min(times, key=times.__getitem__, default="lax")


def _cells(op: Conv, slot: str) -> int:
    return math.prod(op.shape(slot))


def _products(op: Conv) -> int:
    return _cells(op, "output") * op.group_channels * op.taps


def _shift(op: Conv, role: str) -> float:
    return _products(op) * (_REDUCED if role == "conv_weight_grad" else _FUSED)


def _matmul(op: Conv, role: str) -> float:
    products = _products(op) / (2 if op.dtype == jnp.bfloat16 else 1)  # The others widen it first.
    if op.pointwise and op.groups == 1:
        return products * _PRODUCT
    # Each unfolded cell serves this many products. At stride 1, either side may be unfolded.
    flips = op.flippable and role != "conv_weight_grad"
    width = max(op.group_filters, op.group_channels * flips)
    # Channel-last columns gather in short runs, and a product's tile is at least 16 wide.
    copies = 2 if op.channel_last else 1
    return products / width * (max(width, 16) * _PRODUCT + copies * _COPY)


def _nhwc(op: Conv, role: str) -> float:
    """It unfolds nothing, but it has cliffs, each 2 to 70 times slower than `matmul`."""
    rank, narrowest = len(op.axes), min(op.group_channels, op.group_filters)
    native = role == "conv" and op.channel_last
    cliffs = (
        rank > 2 or op.pointwise or op.group_filters < 16 or not nhwc.has_fast_kernel(op, role),
        rank == 2 and role == "conv_weight_grad",
        rank == 2 and role == "conv" and not all(axis.before for axis in op.axes),
        op.groups > 1 and not (native and rank == 1 and narrowest >= 32),
        not native and (narrowest < 16 or not op.flippable),
    )
    if any(cliffs):
        return math.inf
    # Channel-first data is transposed, for less than a copy each way.
    share = 1 if role == "conv_weight_grad" else 0 if op.channel_last else 0.5
    moves = share * (_cells(op, "input") + _cells(op, "output")) + 4 * _cells(op, "weight")
    products = _products(op.flipped() if role == "conv_transpose" else op)
    slowdown = 0.85 + (10 if rank == 1 else 25) / (narrowest if narrowest >= 16 else 64)
    return products * _PRODUCT * slowdown + moves * _COPY


def _winograd(op: Conv, role: str) -> float:
    too_tall = len(op.axes) > 1 and op.axes[0].dilation > 4  # For a piece to stay in cache.
    if too_tall or op.taps == 1 or min(op.group_channels, op.group_filters) < 16:
        return math.inf
    dense = tiles.correlation(op, role)
    # Its many small products run below full speed, and groups add two transposes.
    slowdown = 1.25 if op.groups == 1 else 2
    return op.batch * tiles.cost(dense, tiles.best(dense)) * _PRODUCT * slowdown + _STEPS


def _fft(op: Conv, role: str) -> float:
    kernels = op.filters * op.group_channels
    transforms = op.batch * (op.channels + op.filters) + kernels
    per_cell = transforms * _SPECTRUM + op.batch * kernels * 3 * _COPY
    return math.prod(fft.lengths(op)) * per_cell + _STEPS
