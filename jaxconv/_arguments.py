"""Users' spellings of sizes, layouts and padding, checked and turned into geometry."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.core
import jax.numpy as jnp
import numpy as np

from jaxconv._errors import BadTypeError, BadValueError
from jaxconv._geometry import Axis, ceil_div, is_static
from jaxconv._limits import LENGTH_LIMIT, check_cells, check_lengths

Array = jax.Array | np.ndarray
Size = int | np.integer | Sequence[int] | Array
OutputSize = Size | Sequence[int | None] | None
Padding = Size | str | Sequence[Sequence[int]]
PaddingMode = str | Sequence[str]
Pairs = tuple[tuple[int, int], ...]

CHANNEL_FIRST = {1: "NCL", 2: "NCHW", 3: "NCDHW"}
CHANNEL_LAST = {1: "NLC", 2: "NHWC", 3: "NDHWC"}

PADDING_MODES = ("zeros", "reflect", "symmetric", "replicate", "circular")

_PADDING_RULES = ("valid", "same", "same_upper", "same_lower")
_PLAIN = frozenset({int, bool, float, str, type(None)})
_MOST_ENTRIES = 32  # More than any argument has. A longer one is refused without being read.


def freeze(name: str, value: Any) -> Any:
    """A static argument in hashable form: lists and arrays become tuples of Python numbers."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, list | tuple | range):
        if len(value[: _MOST_ENTRIES + 1]) > _MOST_ENTRIES:
            raise BadValueError(name, f"over {_MOST_ENTRIES} entries", "have few entries")
        return tuple([freeze(name, entry) for entry in value])
    if isinstance(value, jax.core.Tracer):
        expected = "be static: pass Python ints, or list it in jit's static_argnames"
        raise BadValueError(name, "a traced value", expected)
    if isinstance(value, np.ndarray | np.generic | jax.Array) and not _is_key(value):
        if max((value.size, *value.shape)) > _MOST_ENTRIES:
            raise BadValueError(name, f"an array of shape {value.shape}", "have few entries")
        return value.item() if value.size == 1 else freeze(name, value.tolist())
    if not callable(value) and (_is_key(value) or type(value).__hash__ is None):
        raise BadValueError(name, type(value).__name__, "be made of numbers or strings")
    return value


def check_array(name: str, value: Any) -> None:
    if isinstance(value, jax.Array):
        return
    if not isinstance(value, np.ndarray):
        raise BadTypeError(name, type(value).__name__, "be a JAX or NumPy array")
    try:
        jax.typeof(value)
    except (TypeError, ValueError):
        got = f"{type(value).__name__} of dtype {value.dtype}"
        raise BadTypeError(name, got, "be an array that JAX takes") from None


def _is_key(value: Any) -> bool:
    return isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)


def _check_below_limit(name: str, value: Any, entries: Sequence[Any]) -> None:
    if any(is_static(entry) and entry >= LENGTH_LIMIT for entry in entries):
        raise BadValueError(name, value, "be below 2**31")


def _is_size(value: Any) -> bool:
    return type(value) is int or jax.export.is_symbolic_dim(value)


def count(name: str, value: Any) -> int:
    """One positive int, such as `groups`."""
    value = freeze(name, value)
    if type(value) is not int or value < 1:
        raise BadValueError(name, repr(value), "be a positive int")
    _check_below_limit(name, value, [value])
    return value


def sizes(name: str, value: Any, rank: int, minimum: int = 1) -> tuple[int, ...]:
    """One int per axis, from one int or one per axis."""
    value = freeze(name, value)
    entries = value if isinstance(value, tuple) else (value,)
    if len(entries) not in (1, rank) or not all(map(_is_size, entries)):
        raise BadValueError(name, repr(value), f"be an int, or one int per spatial axis ({rank})")
    if any(is_static(entry) and entry < minimum for entry in entries):
        raise BadValueError(name, value, f"be at least {minimum}")
    _check_below_limit(name, value, entries)
    return entries * (rank // len(entries))


def output_sizes(value: Any, lengths: Sequence[int]) -> tuple[int, ...]:
    """The `output_size` of an adaptive or fractional pool, where `None` keeps an axis's length."""
    value = freeze("output_size", value)
    if isinstance(value, tuple) and len(value) in (1, len(lengths)):
        entries = value * (len(lengths) // len(value))
        value = tuple(n if entry is None else entry for entry, n in zip(entries, lengths))
    return sizes("output_size", value, len(lengths))


def spatial_part(output_size: Any, rank: int, channel_last: bool) -> tuple[int, ...]:
    """An `output_size` given as spatial sizes, or as a whole shape such as `skip.shape`."""
    value = freeze("output_size", output_size)
    if isinstance(value, tuple) and len(value) in (rank + 1, rank + 2):
        value = value[-rank - 1 : -1] if channel_last else value[-rank:]
    return sizes("output_size", value, rank)


def flag(name: str, value: Any) -> bool:
    value = freeze(name, value)
    if value not in (True, False):
        raise BadValueError(name, repr(value), "be True or False")
    return bool(value)


def _number(name: str, value: Any, holds: Callable[[float], bool], expected: str) -> float:
    value = freeze(name, value)
    while isinstance(value, tuple) and len(value) == 1:
        (value,) = value
    if isinstance(value, int) and abs(value) >= 2**63:
        raise BadValueError(name, "a larger int", "fit in 64 bits")
    if not isinstance(value, int | float) or value != value or not holds(value):
        raise BadValueError(name, repr(value), expected)
    return value


def divisor(value: Any) -> float:
    return _number("divisor_override", value, lambda n: n != 0, "be a non-zero number")


def norm_type(value: Any) -> float:
    return _number("norm_type", value, lambda p: p != 0, "be a non-zero number")


def random_u(value: Any) -> float:
    return _number("random_u", value, lambda u: 0 < u < 1, "be a number strictly between 0 and 1")


def ratios(value: Any, rank: int) -> list[float]:
    value = freeze("output_ratio", value)
    entries = value if isinstance(value, tuple) and len(value) == rank else (value,) * rank
    expected = f"be a number in (0, 1], or {rank} of them"
    return [_number("output_ratio", entry, lambda r: 0 < r <= 1, expected) for entry in entries]


def scales(value: Any) -> tuple[float, ...]:
    value = freeze("scale_factor", value)
    entries = value if isinstance(value, tuple) and value else (value,)

    def holds(scale: float) -> bool:
        return 0 < scale < LENGTH_LIMIT and type(scale) is not bool

    expected = "be a positive number below 2**31, or one per spatial axis"
    return tuple(float(_number("scale_factor", entry, holds, expected)) for entry in entries)


def pairs(name: str, value: Any, most: int) -> Pairs:
    """Up to `most` pairs of ints of either sign, from a flat list."""
    value = freeze(name, value)
    flat = isinstance(value, tuple) and all(map(_is_size, value))
    if not flat or len(value) % 2 or len(value) > 2 * most:
        raise BadValueError(name, repr(value), f"be an even number of ints, at most {2 * most}")
    return tuple(zip(value[::2], value[1::2]))


def key(value: Any) -> Any:
    """One PRNG key, typed or raw."""
    got = "None" if value is None else f"a value of type {type(value).__name__}"
    if isinstance(value, jax.Array | np.ndarray):
        if _is_key(value) and value.ndim == 0:
            return value
        if value.dtype == np.uint32 and value.shape in ((2,), (4,)):  # Threefry's, and rbg's.
            return value
        got = f"an array of dtype {value.dtype} and shape {value.shape}"
    raise BadValueError("key", got, "be a PRNG key, such as jax.random.key(0)")


def optional_key(value: Any) -> Any:
    return None if value is None else key(value)


def exactly_one(**arguments: Any) -> None:
    given = sum(value is not None for value in arguments.values())
    if given != 1:
        names = "exactly one of " + " and ".join(arguments)
        raise BadValueError(names, "both" if given else "neither", "be given")


def option(name: str, value: Any, options: Sequence[str]) -> str:
    """One of some strings, in any letter case."""
    for candidate in options:
        if isinstance(value, str) and value.lower() == candidate.lower():
            return candidate
    raise BadValueError(name, repr(value), "be one of " + ", ".join(map(repr, options)))


def is_channel_last(data_format: Any, rank: int) -> bool:
    formats = (CHANNEL_FIRST[rank], CHANNEL_LAST[rank])
    return option("data_format", data_format, formats) == formats[1]


def any_format(data_format: Any) -> tuple[int, bool]:
    """For an op of any rank: the rank that a format names, or 0, and whether it is channel-last."""
    if data_format is None:
        return 0, False
    formats = (*CHANNEL_FIRST.values(), *CHANNEL_LAST.values(), "NCW", "NWC")
    name = option("data_format", data_format, formats)
    return len(name) - 2, name.endswith("C")


def channels_per_group(name: str, channels: int, groups: int) -> int:
    if is_static(channels) and channels % groups:
        raise BadValueError("groups", groups, f"divide {name} ({channels})")
    return channels // groups


def padding_modes(mode: Any, window: "Window", transposed: bool = False) -> tuple[str, ...]:
    """One mode per axis, from one or one per axis."""
    mode, rank = freeze("padding_mode", mode), len(window.kernel)
    entries = mode if isinstance(mode, tuple) else (mode,)
    if len(entries) not in (1, rank):
        raise BadValueError("padding_mode", mode, f"be a string, or one per spatial axis ({rank})")
    options = ("zeros", "circular") if transposed else PADDING_MODES
    modes = tuple(option("padding_mode", entry, options) for entry in entries)
    if set(modes) != {"zeros"} and window.padding == "valid":
        raise BadTypeError("padding", "'valid'", f"not be 'valid' with padding_mode={mode!r}")
    return modes * (rank // len(modes))


def output_padding(value: Any, window: "Window") -> tuple[int, ...]:
    extra = sizes("output_padding", value, len(window.kernel), minimum=0)
    limits = tuple(map(max, window.stride, window.dilation))
    if any(n >= limit for n, limit in zip(extra, limits)):
        raise BadValueError("output_padding", extra, f"be below max(stride, dilation) = {limits}")
    return extra


class Window(NamedTuple):
    """A sliding window as the user described it, before any input is known."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: str | Pairs

    def pads(self, lengths: Sequence[int]) -> Pairs:
        """The padding before and after each axis of an input of these lengths."""
        if not isinstance(self.padding, str):
            return self.padding
        pairs = []
        for n, axis in zip(lengths, self.unpadded(lengths)):
            if self.padding == "valid":
                pairs.append((0, 0))
            elif self.padding == "full":
                pairs.append((axis.span - 1, axis.span - 1))
            elif self.padding == "causal":
                pairs.append((axis.span - 1, 0))
            else:
                total = axis.with_windows(ceil_div(n, axis.stride)).after
                pairs.append(self._split(jax.core.max_dim(total, 0)))
        return tuple(pairs)

    def crops(self, lengths: Sequence[int]) -> Pairs:
        """What the padding takes from each end of each axis of a transposed op's result."""
        if self.padding not in ("same_upper", "same_lower"):
            return self.pads(lengths)
        totals = [axis.span - axis.stride for axis in self.unpadded(lengths)]
        return tuple(self._split(total) if total >= 0 else (0, total) for total in totals)

    def _split(self, total: int) -> tuple[int, int]:
        """Share a "same" rule's padding between the two ends."""
        before = total - total // 2 if self.padding == "same_lower" else total // 2
        return before, total - before

    def unpadded(self, lengths: Sequence[int]) -> tuple[Axis, ...]:
        return tuple(map(Axis, lengths, self.kernel, self.stride, self.dilation))

    def over(self, lengths: Sequence[int], name: str = "x", clip: bool = False) -> tuple[Axis, ...]:
        """The windows on an input of these lengths.

        With `clip`, a kernel that passes the padded input by less than the stride gives one window.
        """
        axes = tuple(
            axis._replace(before=before, after=after)
            for axis, (before, after) in zip(self.unpadded(lengths), self.pads(lengths))
        )
        padded = tuple(axis.padded for axis in axes)
        check_lengths(padded, self.growth | {name: lengths})
        least = tuple(axis.span - (axis.stride - 1) * clip for axis in axes)
        if any(is_static(n - need) and n < need for n, need in zip(padded, least)):
            spans = tuple(axis.span for axis in axes)
            expected = f"be, with its padding, at least {least} for the dilated kernel {spans}"
            raise BadValueError(name, f"padded spatial size {padded}", expected)
        return tuple(a.with_windows(1) if is_static(a.out) and a.out < 1 else a for a in axes)

    def under(self, lengths: Sequence[int]) -> tuple[Axis, ...]:
        """For a transposed op: the shortest axes that hold these numbers of windows.

        Their sizes are the base lengths, which the caller checks to be positive.
        """
        axes = self.unpadded(lengths)
        reaches = [axis.reach_of(n) for axis, n in zip(axes, lengths)]
        check_lengths(reaches, self.transposed_growth | {"x": lengths})
        return tuple(
            axis._replace(size=reach - before - after, before=before, after=after)
            for axis, reach, (before, after) in zip(axes, reaches, self.crops(lengths))
        )

    @property
    def growth(self) -> dict[str, Any]:
        """The arguments that can make a padded input, or a result, too large."""
        if isinstance(self.padding, str):
            return {"kernel_size": self.kernel, "dilation": self.dilation}
        return {"padding": self.padding, "kernel_size": self.kernel}

    @property
    def transposed_growth(self) -> dict[str, Any]:
        return {"kernel_size": self.kernel, "stride": self.stride, "dilation": self.dilation}


def conv_window(
    kernel: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    rank: int,
    channel_last: bool,
    transposed: bool = False,
) -> Window:
    rules = _PADDING_RULES + (() if transposed else ("full", "causal") if rank == 1 else ("full",))
    kernel = sizes("kernel_size", kernel, rank)
    check_cells(kernel, {"kernel_size": kernel})  # Before a layer makes a weight of them.
    return Window(
        kernel,
        sizes("stride", stride, rank),
        sizes("dilation", dilation, rank),
        _padding("padding", padding, rank, channel_last, rules),
    )


def pool_window(
    kernel: Any, stride: Any, padding: Any, dilation: Any, rank: int, channel_last: bool
) -> Window:
    kernel = sizes("kernel_size", kernel, rank)
    return Window(
        kernel,
        kernel if freeze("stride", stride) in (None, ()) else sizes("stride", stride, rank),
        sizes("dilation", dilation, rank),
        _padding("padding", padding, rank, channel_last, _PADDING_RULES),
    )


def patch_window(
    kernels: Any, strides: Any, paddings: Any, dilations: Any, channel_last: bool, rank: int = 2
) -> Window:
    return Window(
        sizes("kernel_sizes", kernels, rank),
        sizes("strides", strides, rank),
        sizes("dilations", dilations, rank),
        _padding("paddings", paddings, rank, channel_last, _PADDING_RULES, befores_first=rank == 2),
    )


def _padding(
    name: str,
    value: Any,
    rank: int,
    channel_last: bool,
    rules: Sequence[str],
    befores_first: bool = False,
) -> str | Pairs:
    """A rule's name, or one (before, after) pair per spatial axis."""
    value = freeze(name, value)
    if isinstance(value, str):
        return option(name, value, rules)
    entries = value if isinstance(value, tuple) else (value,)
    flat = all(map(_is_size, entries))
    paired = all(isinstance(e, tuple) and len(e) == 2 and all(map(_is_size, e)) for e in entries)
    pairs: Any
    if flat and len(entries) in (1, rank):
        pairs = tuple((n, n) for n in entries * (rank // len(entries)))
    elif flat and len(entries) == 2 * rank:
        ends = (entries[:rank], entries[rank:]) if befores_first else (entries[::2], entries[1::2])
        pairs = tuple(zip(*ends))
    elif paired and len(entries) == rank:
        pairs = entries
    elif paired and len(entries) == rank + 2:
        pairs = entries[1:-1] if channel_last else entries[2:]
        if (entries[0], entries[-1 if channel_last else 1]) != ((0, 0), (0, 0)):
            raise BadValueError(name, value, "be zero on the batch and channel axes")
    else:
        expected = f"be a string, an int, {rank} or {2 * rank} ints, or {rank} or {rank + 2} pairs"
        raise BadValueError(name, repr(value), expected)
    amounts = [n for pair in pairs for n in pair]
    if any(is_static(n) and n < 0 for n in amounts):
        raise BadValueError(name, value, "not be negative")
    _check_below_limit(name, value, amounts)
    return pairs
