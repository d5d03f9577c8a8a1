"""Fractional pools."""

import functools
import math
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy import nan

import jaxconv as J
from jaxconv import nn
from jaxconv._functional.fractional_windows import (
    known_bounds,
    torch_bounds,
    torch_regions,
    traced_bounds,
    traced_regions,
)
from jaxconv._functional.reduce import regions
from jaxconv.compat.nn import functional as F
from tests import reference
from tests.reference import random
from tests.unit.ops.common import FIVE, cases, either_lowering, every_interface, examples

EXAMPLES = {
    "fractional edges": (
        lambda **k: J.fractional_max_pool2d(jnp.arange(1, 10)[None, None], (1, 4), None, 0.8, **k),
        [3, 5, 7, 9],
    ),
    "fractional one window": (lambda **k: J.fractional_max_pool2d(FIVE, 1, (1, 2), 0.8, **k), [2]),
}


@either_lowering
@examples(EXAMPLES)
def test_examples(compute, want, lowering):
    np.testing.assert_allclose(compute(lowering=lowering).ravel(), want, rtol=1e-6)


@cases(
    ([3, 3], None, 0.3),
    (5, None, 0.5),
    ([2, 5], None, 0.7),
    ([3, 3], 2, 0.6),
    ([3, 3], [2, 2], 0.6),
    ([None, 3], None, 0.6),
    ([3, None], None, 0.6),
)
def test_fractional_max_pool2d(case):
    size, kernel, u = case
    x, k = random(2, 3, 7, 7), kernel and 2
    windows = [reference.fractional_windows(7, o or 7, k, u) for o in np.broadcast_to(size, 2)]
    want = reference.max_pool(x, windows)
    for mask in (False, True):
        results = every_interface(
            lambda x, mask=mask: J.fractional_max_pool2d(x, *case, mask),
            nn.FractionalMaxPool2D(*case, mask),
            x,
        )
        for got in results:
            np.testing.assert_equal(jax.device_get(got), want if mask else want[0])
    aliased = J.fractional_max_pool2d(
        input=x, output_size=size, kernel_size=kernel, random_u=u, return_indices=True
    )
    np.testing.assert_equal(jax.device_get(aliased), want)
    np.testing.assert_equal(
        jax.device_get(nn.FractionalMaxPool2D(*case, return_indices=True)(input=x)), want
    )


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16, jnp.float32, jnp.float64])
@cases(((2, 3, 7, 7), 3), ((1, 3, 32, 32), 16))
def test_fractional_keeps_dtype(case, dtype, x64):
    x, out = random(*case[0], dtype=dtype), case[1]
    got = J.fractional_max_pool2d(x, out, random_u=0.3)
    windows = [reference.fractional_windows(x.shape[2], out, None, 0.3)] * 2
    assert got.dtype == dtype
    np.testing.assert_array_equal(reference.wide(got), reference.max_pool(x, windows)[0])


def test_fractional_draws_u_from_the_key():
    x, key = random(2, 3, 7, 7), jax.random.key(1)
    want = J.fractional_max_pool2d(x, 5, random_u=jax.random.uniform(key))
    function = functools.partial(J.fractional_max_pool2d, output_size=5, random_u=None, key=key)
    for got in every_interface(function, lambda x: nn.FractionalMaxPool2D(5)(x, key=key), x):
        np.testing.assert_array_equal(got, want)


def test_fractional_takes_zero_channels():
    pool = functools.partial(J.fractional_max_pool2d, output_size=3, random_u=0.3)
    x = jnp.zeros((2, 0, 7, 7))
    assert pool(x).shape == (2, 0, 3, 3)
    assert jax.grad(lambda x: pool(x).sum())(x).shape == x.shape


@cases(
    *(("random_u", 3, None, u) for u in (-0.2, 0, 1, 1.2, float("nan"), np.array(1.2))),
    ("output_size", [7, 7], None, 0.5),
    ("output_size", [6, 6], 2, 0.5),
    ("output_size", [8, 3], None, 0.5),
)
def test_fractional_errors(case):
    with pytest.raises(ValueError, match=rf"fractional_max_pool2d\(\): {case[0]} must"):
        J.fractional_max_pool2d(random(2, 3, 7, 7), *case[1:])


def test_fractional_windows_ignore_the_input_dtype():
    x, key = jnp.zeros((1, 2, 1, 400)), jax.random.key(0)
    for pool in (
        lambda x: J.fractional_max_pool2d(x, (1, 150), None, 0.3, True),
        lambda x: J.fractional_max_pool2d(x, (1, 150), (1, 2), None, True, key=key),
        lambda x: F.fractional_max_pool2d(x, (1, 2), (1, 150), None, True, key=key),
    ):
        np.testing.assert_array_equal(pool(x.astype(jnp.bfloat16))[1], pool(x)[1])


@pytest.mark.parametrize("kernel", [None, 1, 3])
@pytest.mark.parametrize(("n", "out"), [(9, 4), (9, 7), (9, 1), (400, 150), (70001, 50000)])
def test_traced_windows_are_exact(n, out, kernel):
    us = np.float32([0, 1 / 64, 13 / 32, 63 / 64])
    static = traced_regions(n, out, kernel)
    for u, bounds in zip(us, np.asarray(jax.jit(lambda u: traced_bounds(n, out, kernel, u))(us))):
        if n < 1000 or u == us[-1]:
            windows = reference.fractional_windows(n, out, kernel, Fraction(float(u)))
            assert bounds.tolist() == [[cells[0], cells[-1] + 1] for cells in windows]
        actual = regions(n, bounds)
        assert actual.kernel <= static.kernel and actual.overlap <= static.overlap


@pytest.mark.parametrize("kernel", [None, 2])
def test_windows_stay_in_range_at_the_ends_of_u(kernel):
    known = [known_bounds(9, 9 if kernel is None else 8, kernel, u) for u in (1e-300, 1 - 2**-53)]
    traced = traced_bounds(2**30, 1000, kernel, jnp.array([0, 1 - 2**-24, 1, 7, -1, nan]))
    for bounds, n in ((np.array(known), 9), (np.asarray(traced), 2**30)):
        starts, stops = bounds[..., 0], bounds[..., 1]
        assert ((starts >= 0) & (starts < stops) & (stops <= n)).all()


@pytest.mark.parametrize(
    ("n", "out", "kernel"), [(9, 8, 2), (9, 1, 3), (40, 20, 2), (70001, 50000, 3)]
)
def test_compat_windows_stay_within_their_geometry(n, out, kernel):
    us = np.float32([0, 0.5, 1 - 2**-24, 1, 7, -1, nan])
    static = torch_regions(n, out, kernel)
    for bounds in np.asarray(jax.jit(lambda u: torch_bounds(n, out, kernel, u))(us)):
        assert bounds.min() >= 0 and bounds.max() == n and (np.diff(bounds[:, 0]) >= 0).all()
        actual = regions(n, bounds)
        assert actual.kernel == static.kernel and actual.overlap <= static.overlap


@pytest.mark.parametrize(
    ("n", "out", "kernel"), [(10, 7, None), (29, 8, None), (12, 8, 3), (9, 1, 2)]
)
def test_grahams_random_windows(n, out, kernel):
    rows, columns = np.indices((n, n), np.float32)
    x, keys = np.stack([rows, columns, -rows]), jax.random.split(jax.random.key(0), 2000)
    layer = J.nn.FractionalMaxPool2D(out, kernel, pseudo_random=False)
    y = np.asarray(jax.vmap(lambda key: layer(x, key=key))(keys))
    stops, across, starts = y[:, 0, :, 0] + 1, y[:, 1, 0] + 1, -y[:, 2, :, 0]
    assert not starts[:, 0].any()
    if out == 1:
        assert (stops == kernel).all()
        return
    assert (stops[:, -1] == n).all()
    assert (stops - starts == kernel).all() if kernel else (stops[:, :-1] == starts[:, 1:]).all()
    steps = np.diff(starts) if kernel else stops - starts
    a = (n - kernel) / (out - 1) if kernel else n / out
    assert set(steps.ravel()) == {int(a), int(a) + 1}
    # Each place is as likely to have a long step, and each axis has its own order.
    np.testing.assert_allclose(steps.mean(0), a, atol=0.05)
    assert len(np.unique(steps, axis=0)) == math.comb(steps.shape[1], int((steps[0] > a).sum()))
    assert (stops != across).any(1).mean() > 0.8


def test_gradients_where_short_random_steps_come_together():
    x, keys = reference.random(1, 14, 14), jax.random.split(jax.random.key(0), 20)
    pool = functools.partial(
        J.fractional_avg_pool2d, output_size=7, kernel_size=5, pseudo_random=False
    )
    for key in keys:
        gradient = jax.grad(lambda x, key=key: pool(x, key=key).sum())(x)
        assert reference.wide(gradient).sum() == pytest.approx(49)
    with pytest.raises(ValueError, match="random_u must be None with pseudo_random=False"):
        pool(x, random_u=0.5)
