"""Where regular pools' windows lie, and how many cells each holds."""

from collections.abc import Sequence
from typing import Any

import jax.core
import jax.numpy as jnp
import numpy as np

from jaxconv import _arguments as parse
from jaxconv._errors import BadValueError
from jaxconv._functional.compact import sprawls, trimmed, without_sparse_edges
from jaxconv._functional.operands import Dims
from jaxconv._functional.reduce import Pooling
from jaxconv._geometry import Axis, Edge, ceil_div, is_static


def regular_axes(
    dims: Dims, window: parse.Window, padding_mode: Any, ceil_mode: bool, as_torch: bool
) -> tuple[tuple[Axis, ...], tuple[Edge, ...]]:
    """The windows that a call asks for, checked, and the padding that holds cells."""
    ceil_mode, modes = parse.flag("ceil_mode", ceil_mode), parse.padding_modes(padding_mode, window)
    axes = window.over(dims.lengths, clip=ceil_mode or not as_torch)
    if ceil_mode:
        axes = tuple(map(_with_partial_window, axes))
    edges = tuple(map(Edge.of, modes, axes, (after for _, after in window.pads(dims.lengths))))
    if not all(edge.copies or _always_meets_input(axis) for axis, edge in zip(axes, edges)):
        expected = f"leave some input in every window of kernel {window.kernel}"
        raise BadValueError("padding", window.padding, expected)
    dims.check_result(dims.channels, [axis.out for axis in axes], window.growth)
    if is_static(*dims.lengths):  # Padding that holds cells is stored, as far as it is read.
        read = [min(edge.extend(a).size, a.out * a.kernel) for a, edge in zip(axes, edges)]
        dims.check_result(dims.channels, read, window.growth)
    return axes, edges


def pooling_over(
    dims: Dims, axes: Sequence[Axis], edges: Sequence[Edge], lowering: str | None
) -> Pooling:
    """Empty padding adds nothing to a pool, so windows with much of it are cut to the input."""
    ordinary = not any(sprawls(axis, axis.size) for axis in axes)
    axes, edges, orders = without_sparse_edges(axes, edges, keep=ordinary)
    axes = [trimmed(axis)[0] if sprawls(axis, axis.size) else axis for axis in axes]
    if not is_static(*dims.lengths) or not any(sprawls(axis, axis.size) for axis in axes):
        return Pooling(dims, axes, lowering, orders=orders, edges=edges)
    for i, axis in enumerate(axes):
        if axis.dilation > 1:
            orders[i] = orders[i][_phase_order(axis)] if i in orders else _phase_order(axis)
    sizes = [axis.size for axis in axes]
    return Pooling.of_distinct(dims, sizes, list(map(_clipped_bounds, axes)), lowering, orders)


def counts(pooling: Pooling, axes: Sequence[Axis], pads: Sequence[tuple[int, int]]) -> list[Any]:
    """Along each axis, the cells of each window that lie in the input or in `pads` round it."""
    found = []
    for i, (axis, (before, after)) in enumerate(zip(axes, pads)):
        if axis.before == before and is_static(axis.overhang, after) and axis.overhang <= after:
            found.append(axis.kernel)
        else:
            starts = jnp.arange(axis.out, dtype=jnp.int32) * axis.stride - axis.before
            widths = jnp.minimum(axis.size + after - starts, axis.kernel)
            widths += jnp.minimum(starts + before, 0)
            found.append(pooling.op.along(i, widths[None, None]))
    return found


def _with_partial_window(axis: Axis) -> Axis:
    out = axis._replace(after=axis.after + axis.stride - 1).out
    starting_in_time = ceil_div(axis.before + axis.size, axis.stride)
    # Only one window is dropped; any more that start past the input are the padding's fault.
    return axis.with_windows(jax.core.max_dim(jax.core.min_dim(out, starting_in_time), out - 1))


def _always_meets_input(axis: Axis) -> bool:
    if not is_static(axis.size):
        return not is_static(axis.before) or axis.before < axis.span
    if axis.before >= axis.span or axis.overhang >= axis.span:
        return False
    # A window that starts in the padding steps over the input if start % dilation >= size, which
    # is when adding `gap` carries it to the next multiple of the dilation.
    in_padding = min(ceil_div(axis.before, axis.stride), axis.out)
    gap = max(axis.dilation - axis.size, 0)
    plain, carried = (
        _floor_sum(in_padding, axis.stride, shift - axis.before, axis.dilation)
        for shift in (0, gap)
    )
    return plain == carried


def _floor_sum(count: int, step: int, start: int, divisor: int) -> int:
    """The sum of `(start + i * step) // divisor` for i below `count`, by Euclid's algorithm."""
    total = 0
    while count:
        total += count * (count - 1) // 2 * (step // divisor) + count * (start // divisor)
        step, start = step % divisor, start % divisor
        count, start = divmod(start + count * step, divisor)
        step, divisor = divisor, step
    return total


def _phase_order(axis: Axis) -> np.ndarray:
    """The input's cells in an order that puts those of each dilated window side by side."""
    return np.argsort(np.arange(axis.size) % axis.dilation, kind="stable").astype(np.int32)


def _clipped_bounds(axis: Axis) -> np.ndarray:
    """Each window's [start, stop) within the input, as places in `_phase_order`."""
    row, phase = np.divmod(np.arange(axis.out) * axis.stride - axis.before, axis.dilation)
    rows, longer = divmod(axis.size, axis.dilation)
    first, length = phase * rows + np.minimum(phase, longer), rows + (phase < longer)
    return np.stack([first + np.maximum(row, 0), first + np.minimum(row + axis.kernel, length)], -1)
