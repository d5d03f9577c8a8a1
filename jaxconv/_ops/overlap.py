"""Adding windows back into arrays: the transposes of `windows.taps` and `windows.patches`."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Axis, ceil_div
from jaxconv._ops.fusion import moved, unfused
from jaxconv._ops.op import merge_axes, split_axis
from jaxconv._ops.tuning import FUSED_OVERLAPS, FUSED_PHASES, UNROLLED_TAPS
from jaxconv._ops.windows import pad_axes, pairwise


def few_phases(axes: Sequence[Axis]) -> bool:
    """Whether `overlap_add`, which unrolls each phase of the strides, compiles quickly."""
    return math.prod(axis.stride for axis in axes) <= UNROLLED_TAPS


def crops(axes: Sequence[Axis]) -> bool:
    """Whether `overlap_add` ends with another pass, to cut off part of the last stride."""
    return any(axis.size % axis.stride for axis in axes)


def overlap_add(
    term: Callable[..., jax.Array], operands: Sequence[jax.Array], first: int, axes: Sequence[Axis]
) -> jax.Array:
    """The transpose of `taps`: add what each tap gives in each window to the cell that it reads.

    `term(number, *operands)` is what the tap of that row-major number gives. Terms and operands
    have one entry per window on the spatial axes, and a term is zero where its operands are.

    Each phase, the cells that lie a stride apart, is a sum of shifted terms. Interleaving the
    phases then needs no scatter, and multiplies no zeros.
    """
    blocks = [ceil_div(axis.size, axis.stride) for axis in axes]
    kernel, sizes = [axis.kernel for axis in axes], [axis.out for axis in axes]
    # For each axis and tap: how many strides past its window it lands, and in which phase.
    landings = [
        [divmod(t * a.dilation - a.before, a.stride) for t in range(a.kernel)] for a in axes
    ]
    margins = [0] * len(axes)
    if operands:  # Padded once for all terms, they need no masks, which would not vectorise.
        margins = [max(landing[-1][0], 0) for landing in landings]
        ends = [max(n - landing[0][0] - out, 0) for n, landing, out in zip(blocks, landings, sizes)]
        operands = [pad_axes(x, first, list(zip(margins, ends))) for x in operands]
        sizes = [sum(parts) for parts in zip(margins, sizes, ends)]

    def shifted(tap: Sequence[int], operands: Sequence[jax.Array]) -> jax.Array:
        value = term(int(np.ravel_multi_index(tap, kernel)), *operands)
        shifts = [landing[t][0] - margin for landing, t, margin in zip(landings, tap, margins)]
        return pad_axes(
            value, first, [(k, n - k - size) for k, n, size in zip(shifts, blocks, sizes)]
        )

    def interleaved(chosen: Sequence[Sequence[int]], *operands: jax.Array) -> jax.Array:
        i = len(chosen)
        if i == len(axes):
            terms = [shifted(tap, operands) for tap in itertools.product(*chosen)]
            return (
                pairwise(jax.lax.add, terms)
                if terms
                else jnp.zeros_like(shifted([0] * i, operands))
            )
        phases = [
            [t for t, (_, p) in enumerate(landings[i]) if p == r] for r in range(axes[i].stride)
        ]
        return jnp.stack(
            [interleaved([*chosen, taps], *operands) for taps in phases], first + i + 1
        )

    x = _merge_pairs(unfused(functools.partial(interleaved, []), *operands), first, len(axes))
    return pad_axes(x, first, [(0, axis.size - n * axis.stride) for axis, n in zip(axes, blocks)])


def can_add_patches(axes: Sequence[Axis]) -> bool:
    return all(axis.dilation == 1 or axis.stride <= UNROLLED_TAPS for axis in axes)


def overlap_add_patches(
    columns: jax.Array, first: int, axes: Sequence[Axis], position: int
) -> jax.Array:
    """The transpose of `patches`. Large windows are factored, so that few terms are unrolled."""
    rank, kernel = len(axes), [axis.kernel for axis in axes]
    if all(axis.abutting for axis in axes):
        places = range(position, position + rank), range(first + 1, first + 2 * rank, 2)
        x = _merge_pairs(moved(split_axis(columns, position, *kernel), *places), first, rank)
        return pad_axes(x, first, [(-axis.before, -axis.overhang) for axis in axes])

    long_stride = any(axis.stride > FUSED_PHASES and axis.dilation == 1 for axis in axes)
    overlaps = math.prod(ceil_div(axis.kernel, axis.stride) for axis in axes)
    together = rank == 1 or (overlaps <= FUSED_OVERLAPS and few_phases(axes))
    if math.prod(kernel) <= UNROLLED_TAPS and not long_stride and together:
        return overlap_add(
            lambda n: jax.lax.index_in_dim(columns, n, position, False), [], first, axes
        )

    def in_two_steps(
        columns: jax.Array, one: Axis, rest: Sequence[Axis], then: int, inner: bool = False
    ) -> jax.Array:
        """Add by the outer factor of the taps, or by the `inner`, and then by the other."""
        x = overlap_add_patches(columns, first + (position <= first), [one], position + inner)
        return overlap_add_patches(x, then, rest, position)

    axis = axes[0]
    if rank > 1:
        columns = split_axis(columns, position, kernel[0], math.prod(kernel[1:]))
        return in_two_steps(columns, axis, axes[1:], first + 1)
    run = axis.stride if long_stride else math.isqrt(axis.kernel)
    runs = ceil_div(axis.kernel, run)
    columns = pad_axes(columns, position, [(0, runs * run - axis.kernel)])
    columns = split_axis(columns, position, runs, run)
    if long_stride:  # Runs of one stride each add up as whole blocks, which then tile the result.
        blocks = Axis(axis.out + runs - 1, runs)
        return in_two_steps(
            columns, blocks, [axis._replace(kernel=run).with_windows(blocks.size)], first
        )
    within = Axis(
        (axis.out - 1) * axis.stride + (run - 1) * axis.dilation + 1,
        run,
        axis.stride,
        axis.dilation,
    )
    across = Axis(axis.size, runs, 1, run * axis.dilation, axis.before).with_windows(within.size)
    return in_two_steps(columns, within, [across], first, inner=True)


def _merge_pairs(x: jax.Array, first: int, count: int) -> jax.Array:
    for i in range(first, first + count):
        x = merge_axes(x, i)
    return x
