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
