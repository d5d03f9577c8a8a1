"""XLA's own CPU convolution, handed its operands in the one layout that it runs fast.

XLA makes these transposes itself only at a program's top level. Inside `scan`, `while` or `cond`,
any other layout falls to a naive loop, 75 times slower.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxconv._geometry import Axis
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.op import accumulator, merge_axes, split_axis
from jaxconv._ops.staging import moved


def suits(op: Conv) -> bool:
    return True


def has_fast_kernel(op: Conv, role: str) -> bool:
    """Other dtypes fall to the naive loop in any layout."""
    double = op.dtype == jnp.float64 and role != "conv_weight_grad"
    return double or accumulator(op.dtype) == jnp.float32


def _convolve(
    op: Conv, x: jax.Array, kernel: jax.Array, axes: Sequence[Axis], **options: Any
) -> jax.Array:
    spatial = "DHW"[-len(axes) :]
    return jax.lax.conv_general_dilated(
        x,
        kernel,
        window_strides=[axis.stride for axis in axes],
        padding=[(axis.before, axis.after) for axis in axes],
        rhs_dilation=[axis.dilation for axis in axes],
        dimension_numbers=(f"N{spatial}C", f"{spatial}IO", f"N{spatial}C"),
        precision=op.precision,
        **options,
    )


def _convolve_data(
    op: Conv, x: jax.Array, kernel: jax.Array, axes: Sequence[Axis], holes: Sequence[int]
) -> jax.Array:
    if len(axes) == 1:  # As one row of an image, it reaches a kernel that is 1.5 times as fast.
        return _convolve_data(op, x[:, None], kernel[None], [Axis(1, 1), *axes], [1, *holes])[:, 0]
    return _convolve(op, x, kernel, axes, lhs_dilation=holes, feature_group_count=op.groups)


def _kernel_first(weight: jax.Array) -> jax.Array:
    """[a, b, *kernel] to [*kernel, a, b]."""
    pairs, kernel = weight.shape[:2], weight.shape[2:]
    return moved(weight.reshape(math.prod(pairs), -1), 1, 0).reshape(*kernel, *pairs)


def conv(op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    # The input's move stays in the open, where XLA can share it between layers, or fuse it.
    x, kernel = jnp.moveaxis(x, op.channel_axis, -1), moved(_kernel_first(weight), -2, -1)
    y = _convolve_data(op, x, kernel, op.axes, [1] * len(op.axes))
    return moved(y, -1, op.channel_axis)


def conv_transpose(op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    # With a stride's holes put into the output's gradient, this is a flip at stride 1.
    axes = tuple(a._replace(stride=1).with_windows(a.reach - a.span + 1) for a in op.axes)
    rank, holes = len(axes), [axis.stride for axis in op.axes]
    kernel = jnp.flip(_kernel_first(weight), range(rank))
    kernel = moved(split_axis(kernel, rank, op.groups, op.group_filters), rank, rank + 1)
    y, kernel = moved(y, op.channel_axis, -1), merge_axes(kernel, rank + 1)
    x = _convolve_data(op, y, kernel, op.replace(axes=axes).flipped().axes, holes)
    return moved(x, -1, op.channel_axis)


def conv_weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    # The output's gradient is the kernel, the samples are the channels, and the taps are windows.
    axes = [
        Axis(a.size, a.out, a.dilation, a.stride, a.before).with_windows(a.kernel) for a in op.axes
    ]
    x = moved(moved(x, op.channel_axis, 0), 1, -1)
    y = moved(moved(y, op.channel_axis, -1), 0, -2)
    return moved(_convolve(op, x, y, axes, batch_group_count=op.groups), -1, 0)
