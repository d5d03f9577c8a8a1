"""Resizing. compat calls the N-d function with `as_torch`."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.core

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Size
from jaxconv._engine.dispatch import compiled
from jaxconv._engine.primitive import apply
from jaxconv._errors import BadValueError
from jaxconv._functional.adaptive import adaptive_avg_pool
from jaxconv._functional.operands import Dims, inexact
from jaxconv._geometry import is_static
from jaxconv._keywords import public
from jaxconv._limits import check_lengths
from jaxconv._ops.resample.filters import Rescaling
from jaxconv._ops.resample.op import Resample

Scale = float | Sequence[float] | Array

# Each mode's filter, and the rank that it is for, if it names one.
_MODES = {
    "nearest": ("nearest", 0),
    "linear": ("linear", 1),
    "bilinear": ("linear", 2),
    "trilinear": ("linear", 3),
    "bicubic": ("cubic", 2),
    "area": ("area", 0),
}
_TORCH_MODES = _MODES | {"nearest-exact": ("nearest", 0), "lanczos": ("lanczos", 2)}


@public
def interpolate(
    x: Array,
    size: Size | None = None,
    scale_factor: Scale | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    *,
    lowering: str | None = None,
) -> jax.Array:
    """Resize the one, two or three spatial axes of [N, C, ...].

    >>> x = jnp.array([[[1, 2]]])
    >>> jaxconv.interpolate(x, 4, mode="linear").tolist()
    [[[1.0, 1.25, 1.75, 2.0]]]
    >>> jaxconv.interpolate(x, 3, mode="linear", align_corners=True).tolist()
    [[[1.0, 1.5, 2.0]]]
    """
    return resize(
        x,
        size=size,
        scale_factor=scale_factor,
        mode=mode,
        align_corners=align_corners,
        align_mode=align_mode,
        data_format=data_format,
        recompute_scale_factor=recompute_scale_factor,
        antialias=antialias,
        lowering=lowering,
    )


class Resizing(NamedTuple):
    """A call's arguments, checked as far as they can be without an input."""

    size: Any
    scales: tuple[float, ...] | None
    filter: str
    anchor: str
    recompute: bool
    antialias: bool
    rank: int  # 0 if only the input can tell.
    channel_last: bool

    @classmethod
    def of(
        cls,
        size: Any,
        scale_factor: Any,
        mode: Any,
        align_corners: Any,
        align_mode: Any,
        data_format: Any,
        recompute_scale_factor: Any,
        antialias: Any,
        as_torch: bool,
    ) -> "Resizing":
        modes = _TORCH_MODES if as_torch else _MODES
        mode = parse.option("mode", mode, tuple(modes))
        name, rank = modes[mode]
        parse.exactly_one(size=size, scale_factor=scale_factor)
        recompute = parse.flag("recompute_scale_factor", recompute_scale_factor or False)
        if recompute and size is not None:
            raise BadValueError("recompute_scale_factor", True, "not be set when size is given")

        corners = parse.flag("align_corners", False if align_corners is None else align_corners)
        unused = name in ("nearest", "area") and align_corners is not None
        if (unused and as_torch) or (corners and name in ("nearest", "lanczos")):
            raise BadValueError("align_corners", align_corners, f"not be set with mode={mode!r}")
        if type(align_mode) is not int or align_mode not in (0, 1):
            raise BadValueError("align_mode", repr(align_mode), "be 0 or 1")
        antialias = parse.flag("antialias", antialias)
        if (antialias and rank != 2) or (name == "lanczos" and not antialias):
            raise BadValueError("antialias", antialias, f"be {not antialias} with mode={mode!r}")
        starts = mode == "nearest" or (name == "linear" and align_mode == 1)
        anchor = "corners" if corners else "start" if starts else "middle"

        named, channel_last = parse.any_format(data_format)
        if rank and named and rank != named:
            raise BadValueError("data_format", repr(data_format), f"suit mode={mode!r}")
        scales = None if scale_factor is None else parse.scales(scale_factor)
        listed = scales or (size if isinstance(size, tuple) else ())
        rank = rank or named or min(len(listed), 3) * (len(listed) > 1)
        resizing = cls(size, scales, name, anchor, recompute, antialias, rank, channel_last)
        resizing.per_axis(rank or 1)
        return resizing

    def per_axis(self, rank: int) -> tuple[Any, ...]:
        """The sizes, or else the scales."""
        if self.scales is None:
            return parse.sizes("size", self.size, rank)
        if len(self.scales) not in (1, rank):
            expected = f"be a number, or one per spatial axis ({rank})"
            raise BadValueError("scale_factor", self.scales, expected)
        return self.scales * (rank // len(self.scales))


@compiled
def resize(
    x: Array,
    *,
    size: Size | None,
    scale_factor: Scale | None,
    mode: str,
    align_corners: bool | None,
    align_mode: int,
    data_format: str | None,
    recompute_scale_factor: bool | None,
    antialias: bool,
    lowering: str | None,
    as_torch: bool = False,
) -> jax.Array:
    alignment = align_corners, align_mode, data_format, recompute_scale_factor, antialias
    how = Resizing.of(size, scale_factor, mode, *alignment, as_torch)
    rank = how.rank or min(max(x.ndim - 2, 1), 3)
    data_format = (parse.CHANNEL_LAST if how.channel_last else parse.CHANNEL_FIRST)[rank]
    dims, outs, steps = Dims.of(x, rank, data_format), how.per_axis(rank), [None] * rank
    causes = {"size" if how.scales is None else "scale_factor": outs}
    if how.scales:
        steps = steps if how.recompute else [1 / scale for scale in outs]
        outs = tuple(map(_scaled, dims.lengths, outs))
        check_lengths(outs, causes)
    dims.check_result(dims.channels, outs, causes)
    if how.filter == "area":
        return adaptive_avg_pool(
            x, rank=rank, output_size=outs, data_format=data_format, lowering=lowering
        )
    if how.antialias and not is_static(*dims.lengths, *outs):
        raise BadValueError("antialias", True, "be False where a spatial size is symbolic")

    axes = [
        Rescaling(n, out, how.filter, how.anchor, step, how.antialias)
        for n, out, step in zip(dims.lengths, outs, steps)
    ]
    axes = tuple(_as_the_peer(axis, axes, as_torch) for axis in axes)
    dtype = x.dtype if how.filter == "nearest" else inexact(x.dtype)
    op = Resample(**dims.fields, axes=axes, dtype=dtype, lowering=lowering)
    return dims.leave(apply(op, "resample", dims.enter(x).astype(dtype)))


def _scaled(n: int, scale: float) -> int:
    if not is_static(n):
        numerator, denominator = scale.as_integer_ratio()
        if denominator > 2**10:
            expected = "be a whole number of halves, quarters or such, for a symbolic size"
            raise BadValueError("scale_factor", scale, expected)
        return n * numerator // denominator
    out = math.floor(n * scale)
    if out < 1:
        raise BadValueError("scale_factor", f"{scale}, for length {n}", "leave some output")
    return out


def _as_the_peer(axis: Rescaling, axes: Sequence[Rescaling], as_torch: bool) -> Rescaling:
    """The cases that a peer takes out of its general formula."""
    by_sizes = still = 0
    if not as_torch:
        by_sizes = math.prod(_equal(each.out, each.size) for each in axes)
        still = _equal(axis.out, 1) if len(axes) == 2 and not axis.antialias else 0
    elif axis.filter == "linear" or axis.antialias:
        by_sizes = _equal(axis.out, axis.size)
    elif len(axes) == 2 and (axis.filter, axis.anchor) == ("nearest", "start"):
        small = _equal(jax.core.max_dim(sum(each.out for each in axes), 128), 128)
        by_sizes = small * (_equal(axis.out, axis.size) + _equal(axis.out, 2 * axis.size))
    if by_sizes == 1 and axis.out == axis.size:
        return Rescaling(axis.size, axis.size, "nearest", "start")
    return axis._replace(by_sizes=by_sizes, still=still)


def _equal(a: Any, b: Any) -> Any:
    """1 or 0, for symbolic sizes too."""
    return 1 - jax.core.min_dim(jax.core.max_dim(a - b, b - a), 1)
