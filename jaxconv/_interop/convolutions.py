"""Reads `lax.conv_general_dilated` as a convolution, a transposed one, or a weight gradient.

lax has one primitive for all three. A spec lists an array's axes as lax's dimension numbers do:
(batch, channels, *spatial) for data, and (filters, channels, *spatial) for a weight.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Axis, is_static
from jaxconv._interop.reading import FLOATS, Fit, Reading, Run, fit
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.op import merge_axes, split_axis

Spec = tuple[int, ...]


class _Window(NamedTuple):
    """One spatial axis. Tap `t` of result `i` reads `i*stride + t*dilation - before` of the lhs,
    once its cells are `spacing` apart."""

    lhs: int
    rhs: int
    out: int
    stride: int
    spacing: int
    dilation: int
    before: int


class _Call(NamedTuple):
    """The call, with its spatial axes in the order that the lhs has them."""

    lhs: Spec
    rhs: Spec
    out: Spec
    windows: list[_Window]
    # Without the groups: the result's batch, what is summed over, and the result's features.
    rows: int
    depth: int
    columns: int
    feature_groups: int
    batch_groups: int
    dtype: np.dtype
    precision: Any

    @property
    def groups(self) -> int:
        return self.feature_groups * self.batch_groups

    def op(
        self, fitted: Fit, batch: int, channels: int, filters: int, data: Spec, weight: Spec
    ) -> Conv:
        """The op, in the layouts nearest to the specs. Channels and filters are one group's."""
        return Conv(
            batch=batch,
            channels=channels * self.groups,
            filters=filters * self.groups,
            groups=self.groups,
            axes=fitted.axes,
            channel_last=data[1] > data[2],
            weight_order="".join(name for _, name in sorted(zip(weight, "FCK"))),
            dtype=self.dtype,
            precision=self.precision,
        )


def read(
    types: Sequence[Any], result: Any, params: dict[str, Any], source: dict[str, Any] | None
) -> Reading | None:
    """With `source`, the parameters of a `rev` that made the rhs, its operand is the third one."""
    call = _parse(types[0], types[1], result, params)
    if call is None:
        return None
    spaced = any(w.spacing > 1 for w in call.windows)
    strided = any(w.stride > 1 for w in call.windows)
    dilated = any(w.dilation > 1 for w in call.windows)
    unreversed = source is not None and set(source["dimensions"]) == set(call.rhs[2:])
    lhs, rhs, out = (math.prod(sizes) for sizes in [*zip(*call.windows)][:3])

    # Only a weight gradient sums over the first axis of both operands, which holds the samples.
    # With no step to tell a convolution from a transposed one, the smaller map is the op's output.
    if call.lhs[1] == call.rhs[1] == 0 and not (spaced and dilated):
        reading = _weight_gradient(call, spaced or (not dilated and lhs < rhs))
    elif spaced or (not strided and (lhs < out or (lhs == out and unreversed))):
        reading = _transposed(call, unreversed)
    else:
        reading = _forward(call, unreversed)
    if reading is None or not is_static(*reading.op.shape("weight")):
        return None

    def compute(run: Run, *operands: jax.Array) -> jax.Array:
        return reading.compute(run, *(x.astype(call.dtype) for x in operands)).astype(result.dtype)

    return reading._replace(compute=compute)


def _parse(lhs: Any, rhs: Any, result: Any, params: dict[str, Any]) -> _Call | None:
    inexact = all(x.dtype in (*FLOATS, jnp.complex64, jnp.complex128) for x in (lhs, result))
    if not inexact or lhs.ndim == 2 or 0 in (*lhs.shape, *rhs.shape, *result.shape):
        return None
    numbers = params["dimension_numbers"]
    order = np.argsort(numbers.lhs_spec[2:])
    specs = [tuple(map(int, (*spec[:2], *np.take(spec[2:], order)))) for spec in numbers]
    shapes = [[x.shape[axis] for axis in spec] for x, spec in zip((lhs, rhs, result), specs)]
    steps = [params[name] for name in ("window_strides", "lhs_dilation", "rhs_dilation")]
    if not all(is_static(*shape[2:]) and len(s) == len(order) for shape, s in zip(shapes, steps)):
        return None
    befores = [before for before, _ in params["padding"]]
    fields = [shape[2:] for shape in shapes] + [[s[i] for i in order] for s in (*steps, befores)]
    groups = int(params["feature_group_count"]), int(params["batch_group_count"])
    precision = params["precision"]
    with jax.numpy_dtype_promotion("standard"):
        dtype = jnp.promote_types(lhs.dtype, result.dtype)
    return _Call(
        *specs,
        windows=[*map(_Window._make, zip(*fields))],
        rows=shapes[2][0],
        depth=shapes[1][1],
        columns=shapes[2][1] // max(groups),
        feature_groups=groups[0],
        batch_groups=groups[1],
        dtype=np.dtype(dtype),
        precision=precision if isinstance(precision, tuple) else (jax.lax.Precision.DEFAULT,) * 2,
    )


def _forward(call: _Call, unreversed: bool) -> Reading | None:
    axes = [Axis(w.lhs, w.rhs, w.stride, w.dilation, w.before) for w in call.windows]
    if not (fitted := fit(axes, [w.out for w in call.windows])):
        return None
    op = call.op(fitted, call.rows, call.depth, call.columns, call.lhs, call.rhs)
    op = op.replace(mirrored=unreversed)

    def compute(run: Run, lhs: jax.Array, rhs: jax.Array, *source: jax.Array) -> jax.Array:
        x = _arranged(_regrouped(lhs, call.batch_groups, call.lhs), call.lhs, _data(op))
        weight = _arranged(source[0] if unreversed else rhs, call.rhs, _weight(op))
        y = run("conv", fitted.crop(op, x), weight)
        return _arranged(y, _data(op), call.out)

    return Reading(op, "conv", compute)


def _transposed(call: _Call, unreversed: bool) -> Reading | None:
    """The lhs is the op's output, and the rhs its weight reversed. A stride slices the result."""
    axes = [
        Axis(
            (w.out - 1) * w.stride + 1,
            w.rhs,
            w.spacing,
            w.dilation,
            (w.rhs - 1) * w.dilation - w.before,
        )
        for w in call.windows
    ]
    if not (fitted := fit(axes, [w.lhs for w in call.windows])):
        return None
    op = call.op(fitted, call.rows, call.columns, call.depth, call.lhs, _swapped(call.rhs))
    op = op.replace(mirrored=not unreversed)

    def compute(run: Run, lhs: jax.Array, rhs: jax.Array, *source: jax.Array) -> jax.Array:
        y = _arranged(_regrouped(lhs, call.batch_groups, call.lhs), call.lhs, _data(op))
        weight = _regrouped(source[0] if unreversed else rhs, call.groups, call.rhs)
        x = run("conv_transpose", y, _arranged(weight, _swapped(call.rhs), _weight(op)))
        x, strides = fitted.restore(op, x), op.arrange(1, 1, [w.stride for w in call.windows])
        return _arranged(jax.lax.slice(x, [0] * x.ndim, x.shape, strides), _data(op), call.out)

    return Reading(op, "conv_transpose", compute)


def _weight_gradient(call: _Call, transposed: bool) -> Reading | None:
    """The lhs is the op's input and the rhs its output. For a transposed convolution
    they change places, and the result is the op's weight reversed."""
    lhs_spec, rhs_spec, windows = _swapped(call.lhs), _swapped(call.rhs), call.windows
    if transposed:
        axes = [
            Axis(w.rhs, w.out, w.spacing, w.stride, (w.out - 1) * w.stride - w.before)
            for w in windows
        ]
        fitted = fit(axes, [w.lhs for w in windows])
        channels, filters, weight_spec = call.columns, call.rows, call.out
    else:
        axes = [Axis(w.lhs, w.out, w.dilation, w.stride, w.before) for w in windows]
        fitted = fit(axes, [w.rhs for w in windows])
        channels, filters, weight_spec = call.rows, call.columns, _swapped(call.out)
    if not fitted:
        return None
    op = call.op(fitted, call.depth, channels, filters, lhs_spec, weight_spec)
    op = op.replace(mirrored=transposed)

    def compute(run: Run, lhs: jax.Array, rhs: jax.Array, *_: jax.Array) -> jax.Array:
        lhs = _arranged(_regrouped(lhs, call.feature_groups, lhs_spec), lhs_spec, _data(op))
        rhs = _arranged(rhs, rhs_spec, _data(op))
        x, y = (rhs, lhs) if transposed else (lhs, rhs)
        weight = _arranged(run("conv_weight_grad", fitted.crop(op, x), y), _weight(op), weight_spec)
        return _regrouped(weight, call.groups, call.out) if transposed else weight

    return Reading(op, "conv_weight_grad", compute)


def _data(op: Conv) -> Spec:
    return (0, op.channel_axis, *op.spatial)


def _weight(op: Conv) -> Spec:
    names = op.weight_axes
    return tuple(sorted(range(len(names)), key=lambda axis: "FCK".index(names[axis])))


def _swapped(spec: Spec) -> Spec:
    return (spec[1], spec[0], *spec[2:])


def _arranged(x: jax.Array, spec: Spec, wanted: Spec) -> jax.Array:
    return jnp.moveaxis(x, spec, wanted)


def _regrouped(x: jax.Array, groups: int, spec: Spec) -> jax.Array:
    """Move the groups, which are outermost, from the spec's first axis to its second."""
    if groups == 1:
        return x
    source, destination = spec[:2]
    x = split_axis(x, source, groups, x.shape[source] // groups)
    return merge_axes(jnp.moveaxis(x, source, destination), destination)
