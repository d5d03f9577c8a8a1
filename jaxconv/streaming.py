"""1-d convolutions of a signal that arrives in chunks.

Each function takes a chunk and a state, and returns the outputs that are now settled and the next
state. Start with `state=None`, and pass `flush=True` with the last chunk, which may be empty. The
outputs, joined, equal the one-shot result.

After the first chunk the state's shape never changes, so the middle chunks can run under
`jax.lax.scan`. From `initial_state` the first can too, and the outputs then lag by `state.delay`.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, Size
from jaxconv._errors import BadTypeError, BadValueError
from jaxconv._functional import conv, conv_transpose
from jaxconv._functional.convolve import Activation, DType, Precision, checked_weight
from jaxconv._functional.operands import Dims
from jaxconv._geometry import Axis, ceil_div
from jaxconv._keywords import public
from jaxconv._layers.base import Layer
from jaxconv._layers.loading import note_capture
from jaxconv._layers.weighted import WeightedLayer
from jaxconv._ops.windows import pad_axes
from jaxconv._stream_state import Start, State, joined, settled

__all__ = ["State", "apply", "conv1d", "conv1d_transpose", "initial_state", "skip"]


@public
def initial_state(step: Callable[..., Any], chunk: Any, delay: int = 0) -> State:
    """A state with which the first chunk is like any other, so that all can run under `scan`.

    Each chunk then gives its full share of outputs. The first `state.delay` of them are zeros,
    which stand for results that were not settled yet. A causal convolution has none.

    Args:
        step: A 1-d convolution layer, or a function of `(chunk, state)` that returns what one of
            this module's does, such as `partial(streaming.conv1d, weight=weight)`.
        chunk: Any chunk, or its `jax.ShapeDtypeStruct`. Its length does not matter.
        delay: The input's own delay, which is that of the step before this one.

    Returns:
        A `State`.

    >>> from jaxconv import streaming
    >>> step = lambda chunk, state: streaming.conv1d(chunk, state, jnp.ones((1, 1, 3)), padding=1)
    >>> chunks = jnp.arange(1.0, 7.0).reshape(3, 1, 2)
    >>> state = streaming.initial_state(step, chunks[0])
    >>> _, y = jax.lax.scan(lambda state, chunk: step(chunk, state)[::-1], state, chunks)
    >>> state.delay, y.ravel().tolist()
    (1, [0.0, 3.0, 6.0, 9.0, 12.0, 15.0])
    """
    if isinstance(chunk, jax.ShapeDtypeStruct):
        chunk = jnp.zeros(chunk.shape, chunk.dtype)
    step = functools.partial(apply, step) if isinstance(step, Layer) else step
    result = callable(step) and step(chunk, Start(*parse.sizes("delay", delay, 1, minimum=0)))
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], State)):
        expected = "be a layer, or return what a streaming function does"
        raise BadTypeError("step", type(step).__name__, expected)
    return result[1]


@public
def apply(layer: Any, chunk: Array, state: Any, *, flush: bool = False) -> tuple[jax.Array, Any]:
    """Stream a layer: a chunk [N, C, L] gives ([N, O, L'], the next state).

    Args:
        layer: A 1-d convolution or transposed convolution, of either namespace.

    >>> layer, x = nn.Conv1D(1, 4, 3, padding="causal", key=jax.random.key(0)), jnp.ones((1, 8))
    >>> y, state = jaxconv.streaming.apply(layer, x, None)
    >>> y.shape
    (4, 8)
    """
    if not isinstance(layer, WeightedLayer) or layer._rank != 1:
        raise BadTypeError("layer", type(layer).__name__, "be a 1-d convolution layer")
    operands, options = layer._arguments()
    if parse.padding_modes(options.pop("padding_mode"), layer._window) != ("zeros",):
        raise BadValueError("layer", f"padding_mode={layer.padding_mode!r}", "pad with zeros")
    step = conv1d_transpose if layer._transposed else conv1d
    y, state = step(chunk, state, *operands, flush=flush, **options)
    note_capture(layer, y)
    return y, state


@public
def skip(
    chunk: Array, state: Any, cells: int, data_format: str = "NCL", *, flush: bool = False
) -> tuple[jax.Array, State | None]:
    """Delay a skip connection, so that it lines up with a branch that lags further.

    Args:
        state: At first what `initial_state` gives; then what the last call returned.
        cells: The delay to add: the branch's less this signal's.

    Returns:
        As many cells as came, and those held back too at a flush; and the next state.

    >>> step, x = lambda *pair: jaxconv.streaming.skip(*pair, cells=1), jnp.array([[1, 2, 3]])
    >>> step(x, jaxconv.streaming.initial_state(step, x))[0].tolist()
    [[0, 1, 2]]
    """
    dims, flush = Dims.of(chunk, 1, data_format, allow_empty=True), parse.flag("flush", flush)
    time, (cells,) = chunk.ndim - 1 - dims.channel_last, parse.sizes("cells", cells, 1, minimum=0)
    if isinstance(state, Start):
        return state.state(chunk, time, cells, state.delay + cells)
    if not isinstance(state, State):
        raise BadTypeError("state", type(state).__name__, "come from initial_state")
    signal = joined(state, chunk, time, range(cells, cells + 1))
    y, rest = jnp.split(signal, [dims.lengths[0]], time)
    return settled(state, signal if flush else y, None if flush else rest, dims.lengths[0], time)


@public
def conv1d(
    chunk: Array,
    state: Any,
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
    preferred_element_type: DType = None,
    lowering: str | None = None,
) -> tuple[jax.Array, Any]:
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
    if isinstance(state, Start):  # Zeros that start a window a whole number of strides early.
        early = state.delay - axis.before
        delay = max(ceil_div(kept + early, axis.stride), 0)
        return state.state(chunk, time, delay * axis.stride - early, delay)
    if not flush and state is None:
        _check_first(length, kept - axis.before)
    elif not flush and length % axis.stride:
        expected = f"have a length that is a multiple of the stride ({axis.stride})"
        raise BadValueError(
            "chunk", f"length {length}", expected + ", unless it is last, or state is None"
        )

    signal = joined(state, chunk, time, range(kept, max(kept + axis.stride, axis.before + 1)))
    axis = axis._replace(size=signal.shape[time], before=axis.before if state is None else 0)
    count = max(axis.out if flush else (axis.before + axis.size - kept) // axis.stride, 0)
    count = length // axis.stride if isinstance(state, State) and not flush else count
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
        preferred_element_type=preferred_element_type,
        lowering=lowering,
    )
    rest = None if flush else pad_axes(signal, time, [(axis.before - count * axis.stride, 0)])
    return settled(state, jax.lax.slice_in_dim(y, 0, count, axis=time), rest, length, time)


@public
def conv1d_transpose(
    chunk: Array,
    state: Any,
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
    preferred_element_type: DType = None,
    lowering: str | None = None,
) -> tuple[jax.Array, Any]:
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
    if isinstance(state, Start):
        return state.state(chunk, time, kept, state.delay * axis.stride + axis.before + delay)
    if not flush and state is None:
        _check_first(length, ceil_div(axis.before + delay, axis.stride))

    signal = joined(state, chunk, time, range(kept, kept + 1))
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
        preferred_element_type=preferred_element_type,
        lowering=lowering,
    )
    rest = None if flush else pad_axes(signal, time, [(kept - size, 0)])
    return settled(state, jax.lax.slice_in_dim(y, 0, count, axis=time), rest, length, time)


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
