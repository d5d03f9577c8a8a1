"""Padding as an op of its own. compat calls the N-d function with `as_torch`."""

import math
from typing import Any, cast

import jax
import jax.core
import jax.numpy as jnp
import numpy as np

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Size
from jaxconv._engine.dispatch import compiled
from jaxconv._errors import BadValueError
from jaxconv._functional.compact import apply_compactly
from jaxconv._functional.operands import array, check_operand
from jaxconv._geometry import Axis, Edge, is_static
from jaxconv._keywords import public
from jaxconv._limits import check_cells, check_lengths
from jaxconv._ops.op import accumulator
from jaxconv._ops.patches.op import Patches

_MODES = ("constant", *parse.PADDING_MODES[1:])


@public
def pad(
    x: Array,
    pad: Size,
    mode: str = "constant",
    value: float | Array = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
) -> jax.Array:
    """Pad or crop the ends of some axes.

    >>> jaxconv.pad(jnp.array([[[1, 2, 3]]]), [2, 1], "reflect").tolist()
    [[[3, 2, 1, 2, 3, 2]]]
    """
    return padded(
        x,
        as_fill(x, value),
        pad=pad,
        mode=mode,
        data_format=data_format,
        pad_from_left_axis=pad_from_left_axis,
    )


def as_fill(x: Any, value: Any) -> Array:
    """The value as an array, so that a new one does not mean a new compilation."""
    if isinstance(value, jax.core.Tracer):
        return cast(Array, value)
    check_operand("x", x)
    dtype, number = jax.typeof(x).dtype, np.asarray(value)
    if number.size != 1 or not (number.dtype == bool or jnp.issubdtype(number.dtype, jnp.number)):
        raise BadValueError("value", repr(value), "be a number")
    fits = not np.iscomplexobj(number) or jnp.issubdtype(dtype, jnp.complexfloating)
    if fits and jnp.issubdtype(dtype, jnp.integer):
        fits = jnp.iinfo(dtype).min <= number.item() <= jnp.iinfo(dtype).max
    if not fits:
        raise BadValueError("value", repr(value), f"fit the input's dtype, {dtype}")
    with np.errstate(over="ignore"):
        return number.astype(dtype)


@compiled
def padded(
    x: Array,
    value: Array,
    *,
    pad: Size,
    mode: str,
    data_format: str | None,
    pad_from_left_axis: bool,
    as_torch: bool = False,
) -> jax.Array:
    x, mode = array("x", x), parse.option("mode", mode, _MODES)
    if value.size != 1:
        raise BadValueError("value", f"shape {value.shape}", "be a number")
    from_left = parse.flag("pad_from_left_axis", pad_from_left_axis)
    pairs = _pairs(x, pad, mode, data_format, from_left, as_torch)
    shape = [n + before + after for n, (before, after) in zip(x.shape, pairs)]
    kept = [n + _cropped(before) + _cropped(after) for n, (before, after) in zip(x.shape, pairs)]
    if mode not in ("constant", "circular"):  # These copy before they crop.
        kept = list(map(jax.core.min_dim, x.shape, shape))
    least = [int(mode != "constant" and pair != (0, 0)) for pair in pairs]
    if any(is_static(n) and n < need for n, need in zip(kept, least)):
        expected = f"leave cells to copy in shape {x.shape}" if any(least) else "crop no further"
        raise BadValueError("pad", pad, expected)
    check_lengths([n for n, pair in zip(shape, pairs) if pair != (0, 0)], {"pad": pad})
    check_cells(shape, {"pad": pad})

    crops = [(_cropped(before), _cropped(after)) for before, after in pairs]
    if mode == "constant":
        wide = accumulator(x.dtype)  # For the value's gradient, which is a sum.
        fill = jnp.asarray(value).reshape(()).astype(wide)
        # By a mask, since `lax.pad` fails on the gradient of its value alone.
        inside = _with_zeros(jnp.ones_like(x, bool), pairs)
        return jnp.where(inside, _with_zeros(x.astype(wide), pairs), fill).astype(x.dtype)
    copies = [(a - c, b - d) for (a, b), (c, d) in zip(pairs, crops)]
    if mode == "circular":  # As in the peers, only what is left wraps round.
        return _with_copies(_with_zeros(x, crops), copies, mode)
    return _with_zeros(_with_copies(x, copies, mode), crops)


def _cropped(amount: int) -> int:
    return jax.core.min_dim(amount, 0)


def _with_zeros(x: jax.Array, pairs: list[tuple[int, int]]) -> jax.Array:
    return jax.lax.pad(x, jnp.zeros((), x.dtype), [(*pair, 0) for pair in pairs])


def _pairs(
    x: jax.Array, pad: Any, mode: str, data_format: Any, from_left: bool, as_torch: bool
) -> list[tuple[int, int]]:
    """One (before, after) pair for each axis of `x`."""
    rank, channel_last = parse.any_format(data_format)
    if rank and x.ndim not in (rank + 1, rank + 2):
        expected = f"have {rank + 2} axes for {data_format}, or {rank + 1} without a batch"
        raise BadValueError("x", f"shape {x.shape}", expected)
    # A mode is for spatial axes, so pairs for every axis would be a mistake.
    most = x.ndim if mode == "constant" else rank or max(x.ndim - 1, 1)
    given = parse.pairs("pad", pad, min(most, x.ndim))
    order = list(reversed(range(x.ndim)))
    if not as_torch and mode == "constant" and len(given) == x.ndim and from_left:
        order.reverse()
    elif channel_last and (as_torch or mode != "constant" or len(given) == rank):
        order.insert(rank, order.pop(0))
    by_axis = dict(zip(order, given))
    return [by_axis.get(axis, (0, 0)) for axis in range(x.ndim)]


def _with_copies(x: jax.Array, pairs: list[tuple[int, int]], mode: str) -> jax.Array:
    """An unfold with windows of one cell, over the axes from the first padded one to the last."""
    which = [i for i, pair in enumerate(pairs) if pair != (0, 0)]
    if not which:
        return x
    first, stop = which[0], which[-1] + 1
    channel_last = stop < x.ndim
    batch = x.shape[: first if channel_last else min(first, 1)]
    channels = x.shape[stop:] if channel_last else x.shape[len(batch) : first]
    axes = tuple(Axis(x.shape[i], 1, 1, 1, *pairs[i]) for i in range(first, stop))
    op = Patches(
        batch=math.prod(batch),
        channels=math.prod(channels),
        axes=axes,
        edges=tuple(Edge.of(mode, axis) for axis in axes),
        channel_last=channel_last,
        dtype=x.dtype,
    )
    y = apply_compactly(op, "unfold", x.reshape(op.shape("input")))
    return y.reshape(*x.shape[:first], *op.outs, *x.shape[stop:])
