"""Chunks' outputs, joined, equal the one-shot result."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxconv as J
from jaxconv import streaming
from tests.reference import assert_close, random
from tests.unit.lowerings.test_conformance import generated


def streamed(step, x, cuts, time):
    chunks, state, outputs = np.split(x, cuts, time), None, []
    for i, chunk in enumerate(chunks):
        y, state = step(chunk, state, flush=i == len(chunks) - 1)
        outputs.append(y)
    return jnp.concatenate(outputs, time)


@pytest.mark.parametrize("name", ["conv1d", "conv1d_transpose"])
@generated()
def test_generated_streams(name, rng):
    kernel, stride, dilation, groups = rng.integers(1, [7, 5, 4, 3]).tolist()
    span, last = dilation * (kernel - 1) + 1, rng.random() < 0.3
    options = {"stride": stride, "dilation": dilation, "groups": groups, "bias": random(2 * groups)}
    options |= {
        "padding": rng.integers(0, span + 2, 2).tolist(),
        "data_format": "NLC" if last else "NCL",
    }
    if "transpose" in name:
        options["output_padding"] = int(rng.integers(max(stride, dilation)))
    weight = random(2 * groups, 2, kernel)
    cuts = np.cumsum([2 * span + 3 + rng.integers(3), *stride * rng.integers(0, 3, 2)])
    x = random(2, 2 * groups, cuts[-1] + rng.integers(0, 4))
    x = x.swapaxes(1, 2) if last else x
    step = functools.partial(getattr(streaming, name), weight=weight, **options)
    got = jax.jit(lambda: streamed(step, x, cuts, 1 if last else 2))()
    assert_close(got, getattr(J, name)(x, weight, **options))


@pytest.mark.parametrize(
    ("name", "weight", "options"),
    [
        ("conv1d_transpose", (16, 8, 16), {"stride": 8, "padding": 4}),  # These two are Piper's.
        ("conv1d", (16, 16, 7), {"dilation": 12, "padding": 36}),
        ("conv1d", (4, 16, 4), {"stride": 2, "padding": "causal", "activation": jax.nn.relu}),
        ("conv1d", (4, 16, 1), {"stride": 4}),
        ("conv1d_transpose", (16, 2, 1), {"stride": 4, "padding": (0, 3)}),
        ("conv1d", (4, 16, 3), {"dilation": 50, "padding": "causal"}),
        ("conv1d_transpose", (16, 2, 1), {"stride": 3, "padding": "same_upper"}),
    ],
)
@pytest.mark.thorough
def test_under_scan(name, weight, options):
    x, weight = random(16, 72), random(*weight)
    step = functools.partial(getattr(streaming, name), weight=weight, **options)

    @jax.jit
    def run(x):
        head, state = step(x[:, :40], None)
        chunks = x[:, 40:].reshape(16, 4, 8).swapaxes(0, 1)
        state, middle = jax.lax.scan(lambda state, chunk: step(chunk, state)[::-1], state, chunks)
        return jnp.concatenate([head, *middle, step(x[:, :0], state, flush=True)[0]], 1)

    assert_close(run(x), getattr(J, name)(x, weight, **options))


def scanned(step, state, x, length):
    """Whole chunks under `scan`, from the first, and then a flush of what is left."""
    whole = x.shape[-1] // length * length
    chunks = np.moveaxis(x[..., :whole].reshape(*x.shape[:-1], -1, length), -2, 0)
    state, ys = jax.lax.scan(lambda state, chunk: step(chunk, state)[::-1], state, chunks)
    return jnp.concatenate([*ys, step(x[..., whole:], state, flush=True)[0]], -1)


@generated(0.5)
@pytest.mark.thorough
def test_chains_of_layers_from_an_initial_state(rng):
    layers, length = [], 1
    for key in jax.random.split(jax.random.key(0), 3):
        kernel, stride, dilation = rng.integers(1, [6, 4, 3]).tolist()
        transposed, span = rng.random() < 0.4, dilation * (kernel - 1) + 1
        kind = J.compat.nn.ConvTranspose1d if transposed else J.compat.nn.Conv1d
        options = {"padding": [rng.integers(0, span + 3, 2).tolist()], "dilation": dilation}
        layers.append(kind(2, 2, kernel, stride, **options, activation=jax.nn.sigmoid, key=key))
        length *= 1 if transposed else stride
    x, states = random(2, 2, 300 + int(rng.integers(3))), []
    for layer in layers:
        states.append(streaming.initial_state(layer, x, states[-1].delay if states else 0))

    def step(chunk, states, flush=False):
        after = []
        for layer, state in zip(layers, states):
            chunk, state = streaming.apply(layer, chunk, state, flush=flush)
            chunk = chunk + 1  # What comes before the start must not count.
            after.append(state)
        return chunk - 1, after

    got = jax.jit(lambda: scanned(step, states, x, length * (90 // length)))()
    want = functools.reduce(lambda y, layer: layer(y) + 1, layers, x) - 1
    assert not got[..., : states[-1].delay].any()
    assert_close(got[..., states[-1].delay :], want)


@pytest.mark.parametrize("stride", [1, 2])
def test_a_causal_layer_has_no_delay(stride):
    layer = J.nn.Conv1D(2, 3, 4, stride, "causal", 2, data_format="NLC", key=jax.random.key(0))
    x = random(12, 2)
    state = streaming.initial_state(layer, jax.ShapeDtypeStruct((2, 2), x.dtype))
    step = functools.partial(streaming.apply, layer)
    _, y = jax.lax.scan(lambda state, chunk: step(chunk, state)[::-1], state, x.reshape(6, 2, 2))
    assert state.delay == 0
    assert_close(y.reshape(-1, 3), layer(x))
    assert_close(streamed(step, x, [4, 8], 0), layer(x))


def test_a_skip_connection_lines_up():
    x, conv = random(2, 23), functools.partial(streaming.conv1d, weight=random(2, 2, 9), padding=4)
    skip = functools.partial(streaming.skip, cells=4)
    states = [streaming.initial_state(step, x) for step in (conv, skip)]
    got = sum(scanned(step, state, x, 3) for step, state in zip((conv, skip), states))
    assert [state.delay for state in states] == [4, 4]
    assert_close(got[:, 4:], x + J.conv1d(x, random(2, 2, 9), padding=4))


def test_what_cannot_be_streamed_raises():
    x, key = random(1, 8), jax.random.key(0)
    with pytest.raises(TypeError, match="layer must be a 1-d convolution layer; got Conv2D"):
        streaming.apply(J.nn.Conv2D(1, 1, 3, key=key), x, None)
    with pytest.raises(ValueError, match="layer must pad with zeros"):
        streaming.initial_state(J.nn.Conv1D(1, 1, 3, padding_mode="reflect", key=key), x)
    with pytest.raises(TypeError, match="step must be a layer"):
        streaming.initial_state(lambda chunk, state: (), x)
    with pytest.raises(ValueError, match="delay must be at least 0"):
        streaming.initial_state(J.nn.Conv1D(1, 1, 3, key=key), x, -1)
    with pytest.raises(TypeError, match="state must come from initial_state"):
        streaming.skip(x, None, 1)


def test_chunks_that_cannot_work_raise():
    weight = random(1, 1, 7)
    _, state = streaming.conv1d(random(1, 9), None, weight, stride=2)
    with pytest.raises(
        ValueError, match=r"streaming.conv1d\(\): chunk .* multiple of the stride \(2\)"
    ):
        streaming.conv1d(random(1, 3), state, weight, stride=2)
    with pytest.raises(ValueError, match="at least 5 cells"):
        streaming.conv1d(random(1, 4), None, weight, stride=2)
    with pytest.raises(ValueError, match="at least 2 cells"):
        streaming.conv1d_transpose(random(1, 1), None, weight, stride=2, padding=3)
    with pytest.raises(ValueError, match="state must be None, or what the last call"):
        streaming.conv1d(random(1, 4), state, random(1, 1, 3), stride=2)
    with pytest.raises(ValueError, match="not depend on the total length"):
        streaming.conv1d(random(1, 8), None, weight, stride=2, padding="same")
