"""1-d convolutions of a signal that arrives in chunks.

Each function takes a chunk and a state, and returns the outputs that are now settled and the next
state. Start with `state=None`, and pass `flush=True` with the last chunk, which may be empty. The
outputs, joined, equal the one-shot result.

The state is an array of recent input. After the first chunk its shape never changes, so the middle
chunks can run under `jax.lax.scan`.
"""

from typing import Any

import jax
import jax.numpy as jnp

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, Size
from jaxconv._errors import BadValueError
from jaxconv._functional import conv, conv_transpose
from jaxconv._functional.convolve import Activation, Precision, checked_weight
from jaxconv._functional.operands import Dims, array
from jaxconv._geometry import Axis, ceil_div
from jaxconv._keywords import public
from jaxconv._ops.windows import pad_axes

__all__ = ["conv1d", "conv1d_transpose"]


@public
def conv1d(
    chunk: Array,
    state: Array | None,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    groups: int = 1,
    data_format: str = "NCL",
    *,
    flush: bool = False,
    activation: Activation = None,
    precision: Precision = None,
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array | None]:
    """Stream `jaxconv.conv1d`: a chunk [N, C, L] gives ([N, O, L'], the next state).

    A middle chunk's length must be a multiple of the stride, and it gives L / stride outputs. The
    first chunk needs at least `dilation * (k - 1) + 1 - stride - padding before` cells.

    >>> conv1d, weight = jaxconv.streaming.conv1d, jnp.ones((1, 1, 3))
    >>> head, state = conv1d(jnp.array([[1.0, 2.0, 3.0]]), None, weight, padding=1)
    >>> tail, _ = conv1d(jnp.array([[4.0]]), state, weight, padding=1, flush=True)
    >>> head.tolist(), tail.tolist()
    ([[3.0, 6.0]], [[9.0, 7.0]])
    """
    time, length, axis = _parse(chunk, weight, stride, padding, dilation, data_format, False)
    flush = parse.flag("flush", flush)
    # Where the stride skips cells, a window waits for them too, so that none need be skipped later.
    kept = max(axis.span - axis.stride, 0)
    if not flush and state is None:
        _check_first(length, kept - axis.before)
    elif not flush and length % axis.stride:
        expected = f"have a length that is a multiple of the stride ({axis.stride})"
        raise BadValueError("chunk", f"length {length}", expected + ", unless it is first or last")

    signal = _joined(state, chunk, time, range(kept, kept + axis.stride))
    axis = axis._replace(size=signal.shape[time], before=axis.before if state is None else 0)
    count = max(axis.out if flush else (axis.before + axis.size - kept) // axis.stride, 0)
    # With no input or no window ready, zeros still give the result's type and checks.
    filled = axis._replace(size=max(axis.size, 1)).with_windows(max(count, 1))
    y = conv.conv1d(
        pad_axes(signal, time, [(0, filled.size - axis.size)]),
        weight,
        bias,
        stride=stride,
        padding=(filled.before, max(filled.after, 0)),
        dilation=dilation,
        groups=groups,
        data_format=data_format,
        activation=activation,
        precision=precision,
        lowering=lowering,
    )
    rest = None if flush else pad_axes(signal, time, [(axis.before - count * axis.stride, 0)])
    return jax.lax.slice_in_dim(y, 0, count, axis=time), rest


@public
def conv1d_transpose(
    chunk: Array,
    state: Array | None,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
    data_format: str = "NCL",
    *,
    flush: bool = False,
    activation: Activation = None,
    precision: Precision = None,
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array | None]:
    """Stream `jaxconv.conv1d_transpose`: a chunk [N, C, L] gives ([N, O, L'], the next state).

    A middle chunk may have any length, and gives L * stride outputs. The first must be long enough
    to cover what padding crops.

    >>> up, weight = jaxconv.streaming.conv1d_transpose, jnp.array([[[1, 10, 100]]])
    >>> head, state = up(jnp.array([[1]]), None, weight, stride=2)
    >>> tail, _ = up(jnp.array([[2]]), state, weight, stride=2, flush=True)
    >>> head.tolist(), tail.tolist()
    ([[1.0, 10.0]], [[102.0, 20.0, 200.0]])
    """
    time, length, axis = _parse(chunk, weight, stride, padding, dilation, data_format, True)
    flush = parse.flag("flush", flush)
    window = parse.Window((axis.kernel,), (axis.stride,), (axis.dilation,), "valid")
    # How far the result ends past `stride` outputs for each input.
    tail = axis.span - axis.stride + parse.output_padding(output_padding, window)[0] - axis.after
    delay = max(-tail, 0)  # Outputs held back, in case the flush crops them.
    kept = max(ceil_div(max(axis.span - axis.stride, 0) + delay, axis.stride), 1)
    if not flush and state is None:
        _check_first(length, ceil_div(axis.before + delay, axis.stride))

    signal = _joined(state, chunk, time, range(kept, kept + 1))
    size = signal.shape[time]
    start = axis.before if state is None else kept * axis.stride - delay
    count = max(size * axis.stride + (tail if flush else -delay) - start, 0)
    # With no output ready, the first cell still gives the result's type and checks.
    start, stop = (start, start + count) if count else (0, 1)
    # Zeros at the end give the cells that lie past the last tap.
    inputs = max(size, ceil_div(stop - axis.span, axis.stride) + 1, 1)
    y = conv_transpose.conv1d_transpose(
        pad_axes(signal, time, [(0, inputs - size)]),
        weight,
        bias,
        stride=stride,
        padding=(start, axis.reach_of(inputs) - stop),
        groups=groups,
        dilation=dilation,
        data_format=data_format,
        activation=activation,
        precision=precision,
        lowering=lowering,
    )
    rest = None if flush else pad_axes(signal, time, [(kept - size, 0)])
    return jax.lax.slice_in_dim(y, 0, count, axis=time), rest


def _parse(
    chunk: Array,
    weight: Array,
    stride: Any,
    padding: Any,
    dilation: Any,
    form: str,
    transposed: bool,
) -> tuple[int, int, Axis]:
    """The position of the time axis, the chunk's length, and the window."""
    dims = Dims.of(chunk, 1, form, allow_empty=True)
    kernel = checked_weight(weight, 1).shape[2]
    window = parse.conv_window(kernel, stride, padding, dilation, 1, dims.channel_last, transposed)
    pads = window.crops if transposed else window.pads
    (axis,) = window.unpadded(dims.lengths)
    # A rule pads less and less as the length goes from 1 to the stride, and then repeats.
    choices = {pads([n])[0] for n in (1, axis.stride)}
    if len(choices) > 1:
        expected = "not depend on the total length, which a stream does not know; give ints"
        raise BadValueError("padding", f"{padding!r} with stride {axis.stride}", expected)
    before, after = choices.pop()
    time = chunk.ndim - 1 - dims.channel_last
    return time, axis.size, axis._replace(before=before, after=after)


def _check_first(length: int, least: int) -> None:
    if length < least:
        raise BadValueError(
            "chunk", f"length {length}", f"hold at least {least} cells, being first"
        )


def _joined(state: Array | None, chunk: Array, time: int, lengths: range) -> jax.Array:
    """The chunk behind any state."""
    if state is None:
        return jnp.asarray(chunk)
    shape = array("state", state).shape
    if not any(shape == (*chunk.shape[:time], n, *chunk.shape[time + 1 :]) for n in lengths):
        expected = "be None, or what the last call with these arguments returned"
        raise BadValueError("state", f"shape {shape} for a chunk of shape {chunk.shape}", expected)
    return jnp.concatenate([state, chunk], time)
