"""XLA's own CPU convolution, handed its operands in the one layout that it runs fast.

XLA makes these transposes itself only at a program's top level. Inside `scan`, `while` or `cond`,
any other layout falls to a naive loop, 75 times slower.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxconv._geometry import Axis
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.staging import moved


def suits(op: Conv) -> bool:
    return op.groups == 1


def _convolve(
    op: Conv, x: jax.Array, kernel: jax.Array, axes: Sequence[Axis], holes: Any = None
) -> jax.Array:
    spatial = "DHW"[-len(axes) :]
    return jax.lax.conv_general_dilated(
        x,
        kernel,
        window_strides=[axis.stride for axis in axes],
        padding=[(axis.before, axis.after) for axis in axes],
        lhs_dilation=holes,
        rhs_dilation=[axis.dilation for axis in axes],
        dimension_numbers=(f"N{spatial}C", f"{spatial}IO", f"N{spatial}C"),
        precision=op.precision,
    )


def _kernel_first(weight: jax.Array) -> jax.Array:
    """[a, b, *kernel] to [*kernel, a, b]."""
    return moved(weight.reshape(weight.shape[0] * weight.shape[1], -1), 1, 0).reshape(
        *weight.shape[2:], *weight.shape[:2]
    )


def forward(op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    y = _convolve(op, moved(x, op.channel_axis, -1), moved(_kernel_first(weight), -2, -1), op.axes)
    return moved(y, -1, op.channel_axis)


def input_grad(op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    axes = [
        Axis(
            (a.out - 1) * a.stride + 1, a.kernel, 1, a.dilation, a.span - 1 - a.before
        ).with_windows(a.size)
        for a in op.axes
    ]
    kernel, holes = jnp.flip(_kernel_first(weight), range(len(axes))), [a.stride for a in op.axes]
    return moved(
        _convolve(op, moved(y, op.channel_axis, -1), kernel, axes, holes), -1, op.channel_axis
    )


def weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    # The output's gradient is the kernel, the samples are the channels, and the taps are windows.
    axes = [
        Axis(a.size, a.out, a.dilation, a.stride, a.before).with_windows(a.kernel) for a in op.axes
    ]
    x = moved(moved(x, op.channel_axis, 0), 1, -1)
    y = moved(moved(y, op.channel_axis, -1), 0, -2)
    return moved(_convolve(op, x, y, axes), -1, 0)
