"""The base form: `lax.conv_general_dilated` and JAX's own transposes of it."""

import jax

from jaxconv._geometry import Axis, is_static
from jaxconv._ops import target, tuning
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.lowering import Lowering, always
from jaxconv._ops.windows import pad_axes, transposed


def _may_spread(op: Conv) -> bool:
    """Whether cuDNN may pick FFT or Winograd, which carry NaN and rounding past a window.

    They win where the precision rules out tensor cores. cuDNN takes at most three spatial axes.
    """
    exact = target.current().gpu and jax.lax.Precision.HIGHEST in (op.precision or ())
    plain = all(axis.stride == axis.dilation == 1 for axis in op.axes)
    return exact and plain and op.taps > 1 and len(op.axes) < 3 and not op.depthwise


# Neither takes a dilation or a stride, even on an axis of one cell.
_DILATED, _STRIDED = Axis(1, 1, dilation=2), Axis(1, 1, stride=2)


def conv(op: Conv, x: jax.Array, weight: jax.Array, unit: Axis = _DILATED) -> jax.Array:
    if _may_spread(op):
        lifted = op.replace(axes=(unit, *op.axes))
        y = conv(lifted, x.reshape(lifted.shape("input")), weight.reshape(lifted.shape("weight")))
        return y.reshape(op.shape("output"))
    padding = [(axis.before, axis.after) for axis in op.axes]
    if not all(is_static(*pair) for pair in padding):  # lax's convolution refuses those.
        x, padding = pad_axes(x, op.spatial[0], padding), "VALID"
    data = (0, op.channel_axis, *op.spatial)
    names = op.weight_axes
    kernel = sorted(range(x.ndim), key=lambda axis: "FCK".index(names[axis]))
    return jax.lax.conv_general_dilated(
        x,
        weight,
        window_strides=[axis.stride for axis in op.axes],
        padding=padding,
        rhs_dilation=[axis.dilation for axis in op.axes],
        dimension_numbers=jax.lax.ConvDimensionNumbers(data, tuple(kernel), data),
        feature_group_count=op.groups,
        precision=op.precision,
    )


def conv_transpose(op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    if not op.integral:
        return transposed(lambda x: conv(op, x, weight), op.shape("input"), y)
    holes = op.arrange(0, 0, [axis.stride - 1 for axis in op.axes])
    y = jax.lax.pad(y, y.dtype.type(0), [(0, 0, n) for n in holes])
    return conv(op.at_stride_one().flipped(), y, op.flip(weight))


def conv_weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    # XLA would not know a dilated one for a weight gradient, and would take y for a huge kernel.
    return transposed(lambda weight: conv(op, x, weight, _STRIDED), op.shape("weight"), y)


def cost(op: Conv, role: str) -> float:
    """As it runs inside a loop. A gradient multiplies a stride's holes too."""
    products = (op if role == "conv" else op.at_stride_one()).products
    return products * tuning.NAIVE_PRODUCT + (op.cells("input") + op.cells("output")) * tuning.COPY


def _partitions(op: Conv, role: str) -> bool:
    """XLA gathers the batch for a grouped convolution that sums over several channels."""
    summed = {"conv": op.group_channels, "conv_transpose": op.group_filters}.get(role, 1)
    return op.groups == 1 or summed == 1


def would_gather(op: Conv, role: str, where: target.Target) -> bool:
    return where.partitioned and not _partitions(op, role)


LOWERING = Lowering[Conv](
    name="lax",
    functions=[conv, conv_transpose, conv_weight_grad],
    cost=cost,
    base=True,
    partitions=_partitions,
    fuses=always,
    sums_half=lambda op, role: not target.current().cpu,
)
