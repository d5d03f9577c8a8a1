"""Calls with huge sizes. `test_limits.py` runs this with little memory, where a fault may abort."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxconv as J
from jaxconv import nn, streaming
from jaxconv.compat.nn import functional as F

G = 10**9
x, w, key = jnp.ones((1, 1, 8, 8)), jnp.ones((1, 1, 3, 3)), jax.random.key(0)
line, taps, indices = x[0, :, :1], w[0, :, :1], np.zeros(x.shape, np.int32)

# The argument that the error must name, and the call.
REFUSED = [
    ("padding", lambda: J.conv2d(x, w, padding=G)),
    ("padding", lambda: J.conv2d(x, w, padding=G, padding_mode="circular")),
    ("padding", lambda: J.conv1d(line, taps, stride=G, padding=2 * G)),
    ("x", lambda: J.conv2d(x, w, dilation=G)),
    ("dilation", lambda: J.conv2d(x, w, padding="same", dilation=2 * G)),
    ("stride", lambda: J.conv2d(x, w, stride=2**31)),
    ("stride", lambda: J.conv2d(x, w, stride=range(G))),
    ("stride", lambda: J.conv2d(x, w, stride=np.broadcast_to(1, G))),
    ("stride", lambda: J.conv2d_transpose(x, w, stride=G)),
    ("stride", lambda: J.conv2d_transpose(x, w, stride=10**6)),
    ("dilation", lambda: J.conv2d_transpose(x, w, dilation=G)),
    ("stride", lambda: streaming.conv1d_transpose(line, None, taps, stride=G, flush=True)),
    ("padding", lambda: streaming.conv1d(line, None, taps, stride=G, padding="same")),
    ("paddings", lambda: J.unfold(x, 3, 1, G)),
    ("kernel_size", lambda: F.unfold(x, G, 1, G // 2)),
    ("output_sizes", lambda: J.fold(jnp.ones((1, 1)), G, 1, G)),
    ("padding", lambda: J.max_pool2d(x, 2, 1, G)),
    ("padding", lambda: J.max_pool1d(line, 2, 1, G, dilation=G)),
    ("kernel_size", lambda: J.avg_pool2d(x, G, 1, G - 1)),
    ("output_size", lambda: J.adaptive_avg_pool2d(x, G)),
    ("output_size", lambda: J.fractional_max_pool2d(x, G, random_u=0.5)),
    ("kernel_size", lambda: J.max_unpool2d(x, indices, 10**6)),
    ("stride", lambda: J.max_unpool2d(x, indices, 2, G)),
    ("size", lambda: J.interpolate(x, G, mode="bicubic")),
    ("scale_factor", lambda: F.interpolate(x, scale_factor=G)),
    ("pad", lambda: J.pad(x, [G] * 4, "reflect")),
    ("upscale_factor", lambda: J.pixel_shuffle(x, G)),
    ("kernel_size", lambda: J.max_pool2d(x, G, 1, G // 2, padding_mode="circular")),
    ("kernel_size", lambda: nn.Conv2D(3, 8, G, key=key)),
    ("x", lambda: jax.eval_shape(nn.MaxPool2D(2), jax.ShapeDtypeStruct((1, G, G), "float32"))),
]

# The shape and sum of the result, and the call on ones.
CHEAP = [
    ((3, 3), 9, lambda x: J.conv2d(x, w, stride=G, padding=G)),
    ((1, 1), 9, lambda x: J.conv2d(x, w, stride=G)),
    ((8, 8), 64, lambda x: J.conv2d(x, w, padding="same", dilation=G)),
    ((3, 3), 81, lambda x: J.conv2d(x, w, stride=G, padding=G, padding_mode="reflect")),
    ((21, 21), 3969, lambda x: J.conv2d(x, w, None, 1000, 10**4, padding_mode="circular")),
    ((20006, 6), 1080324, lambda x: J.conv2d(x, w, None, 1, (10**4, 0), padding_mode="circular")),
    ((3, 3), 9, lambda x: J.conv2d_transpose(x[..., :3, :3], w, stride=G, padding=G)),
    ((8, 8), 64, lambda x: J.conv2d_transpose(x, w, padding=G, dilation=G)),
    ((9, 9), 9, lambda x: J.unfold(x, 3, G, G)),
    ((9, 64), 64, lambda x: J.unfold(x, 3, 1, G, G)),
    ((8, 8), 9, lambda x: J.fold(x[0, :, :1, :1] * jnp.ones((1, 9, 9)), 8, 3, G, G)),
    ((9, 9), 81, lambda x: J.max_pool2d(x, G, 1, G // 2, True)[0]),
    ((1000007, 8), 8000056, lambda x: J.max_pool2d(x, (10**6, 1), 1, (10**6 - 1, 0))),
    ((8, 8), 64, lambda x: J.max_pool2d(x, 3, 1, G, dilation=G)),
    ((3, 3), 9, lambda x: J.max_pool2d(x, 3, G, G, True, padding_mode="symmetric")[0]),
    ((1, 1), 1, lambda x: F.avg_pool2d(x, G, G, 1, True, padding_mode="reflect")),
    ((9, 9), 81, lambda x: J.unfold(x, 3, G, G, padding_mode="replicate")),
    ((10**6, 1), 10**6, lambda x: J.interpolate(x, (10**6, 1), mode="bilinear")),
    ((8, 10**6), 8 * 10**6, lambda x: J.pad(x, [10**6 - 8, 0], "replicate")),
    ((11, 11), 121, lambda x: J.avg_pool2d(x, G, G // 10, G - 1)),
    ((1, 1), 1, lambda x: F.avg_pool2d(x, G, ceil_mode=True)),
    ((1, 1), 1, lambda x: J.avg_pool2d(x, 2, G)),
    ((9, 9), 648, lambda x: J.lp_pool2d(x, 2, G, 1, G // 2)),
    ((10**6, 1), 10**6, lambda x: J.adaptive_max_pool2d(x, (10**6, 1))),
    ((2, 2), 1, lambda x: J.max_unpool2d(x[..., :1, :1], indices[..., :1, :1], 2, G)),
    ((1, 3), 3, lambda x: streaming.conv1d(x[0, :, :1], None, taps, None, G, G, flush=True)[0]),
    (
        (1, 3),
        3,
        lambda x: streaming.conv1d_transpose(x[0, :, :1, :3], None, taps, None, G, G, flush=True)[
            0
        ],
    ),
]

if __name__ == "__main__":
    for argument, call in REFUSED:
        print("refusing line", call.__code__.co_firstlineno, flush=True)
        with pytest.raises(ValueError, match=rf"\(\): {argument} must"):
            call()
    for shape, total, call in CHEAP:
        print("running line", call.__code__.co_firstlineno, flush=True)

        def step(x, call=call):
            y, pull_back = jax.vjp(call, x)
            return y, *pull_back(y)

        y, gradient = jax.device_get(jax.jit(step)(x))
        assert (y.shape[-2:], y.sum()) == (shape, pytest.approx(total)), (y.shape, y.sum())
        assert np.isfinite(gradient).all() and gradient.any()
