"""Fixed cases on which the eager and jitted function, the layer and an export must all agree."""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxconv
from jaxconv import compat, nn
from tests import reference
from tests.reference import random


def every_interface(function, layer, x, symbolic="b, ..."):
    spec = jax.export.symbolic_shape(symbolic, like=x.shape)
    exported = jax.export.export(jax.jit(function))(jax.ShapeDtypeStruct(spec, x.dtype))
    return function(x), jax.jit(function)(x), layer(x), exported.call(x)


def cases(*rows):
    return pytest.mark.parametrize("case", rows)


@cases(
    {},
    {"stride": [1], "dilation": 2},
    {"stride": 2},
    {"padding": "same", "bias": False, "pads": (1, 1)},
    {"padding": "valid"},
    {"filters": 512, "padding": "valid"},
    {"filters": 512, "padding": [1, 2], "pads": (1, 2)},
    {"padding": 2, "pads": (2, 2)},
    {"padding": [1], "pads": (1, 1)},
    {"padding": [1, 2], "pads": (1, 2)},
    {"data_format": "NLC", "padding": 2, "pads": (2, 2)},
    {"data_format": "NLC", "padding": [1, 2], "pads": (1, 2)},
    {"groups": 2},
    {"data_format": "NLC", "channels": 3, "filters": 6, "groups": 3},
)
def test_conv1d(case):
    options = dict(case)
    channels, filters = options.pop("channels", 6), options.pop("filters", 8)
    pads, groups = options.pop("pads", (0, 0)), options.get("groups", 1)
    x, weight = random(4, channels, 16), random(filters, channels // groups, 3)
    bias = random(filters) if options.pop("bias", True) else None
    stride, dilation = np.ravel(options.get("stride", 1)), [options.get("dilation", 1)]
    want = reference.conv(x, weight, stride, [pads], dilation, groups)
    want += 0 if bias is None else bias[:, None]
    symbolic = "b, _, n + 8"
    if "data_format" in options:
        x, want, symbolic = x.swapaxes(1, 2), want.swapaxes(1, 2), "b, n + 8, _"
    function = functools.partial(jaxconv.conv1d, weight=weight, bias=bias, **options)
    attrs = {"weight_attr": weight, "bias_attr": False if bias is None else bias}
    layer = nn.Conv1D(channels, filters, 3, **attrs, **options)
    for got in every_interface(function, layer, x, symbolic):
        reference.assert_close(got, want, 1e-6)


class TestSpellings(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True, with_device=True, without_device=True)
    def test_conv1d_by_position_and_keyword(self):
        x, weight = np.abs(random(2, 3, 16)), np.abs(random(6, 3, 3))
        want = reference.conv(x, weight, [1], [(0, 0)], [1])
        for call in (
            lambda x, w: jaxconv.conv1d(x, w),
            lambda x, w: jaxconv.conv1d(x=x, weight=w),
            lambda x, w: jaxconv.conv1d(input=x, weight=w),
            lambda x, w: jaxconv.conv1d(x, weight=w),
            lambda x, w: nn.Conv1D(3, 6, 3, weight_attr=w)(input=x),
        ):
            np.testing.assert_allclose(self.variant(call)(x, weight), want, rtol=1e-5, atol=0)


def test_conv1d_layer_rejects_valid_with_reflect():
    with pytest.raises(TypeError, match=r"Conv1D.*valid.*reflect"):
        nn.Conv1D(6, 8, 3, padding="valid", padding_mode="reflect", key=jax.random.key(0))


@cases(
    ("data_format", {"data_format": "VALID"}),
    ("padding_mode", {"padding_mode": "VALID"}),
    ("groups", {"in_channels": 5, "groups": 2}),
    ("groups", {"in_channels": 15, "groups": 3}),
    ("padding", {"padding": [1, 2, 3, 4, 5]}),
    ("padding", {"padding": [1, 2, 3, 4, 5], "data_format": "NLC"}),
    ("dilation", {"dilation": -10}),
)
def test_conv1d_layer_errors(case):
    with pytest.raises(ValueError, match=rf"Conv1D\(\): {case[0]} must"):
        nn.Conv1D(**{"in_channels": 6, "out_channels": 8, "kernel_size": 3} | case[1])


def check_transposed(x, filters, kernel=(3, 3), pads=((0, 0), (0, 0)), bias=True, **options):
    groups, channels = options.get("groups", 1), x.shape[1]
    stride, dilation = (np.broadcast_to(options.get(k, 1), 2) for k in ("stride", "dilation"))
    weight, bias = random(channels, filters // groups, *kernel), random(filters) if bias else None
    base = (np.array(x.shape[2:]) - 1) * stride + dilation * (np.array(kernel) - 1) + 1
    size = options.get("output_size", base - np.sum(pads, 1))
    want = reference.conv_transpose(x, weight, size, stride, pads, dilation, groups)
    want += 0 if bias is None else bias[:, None, None]
    want = np.maximum(want, 0) if "activation" in options else want
    symbolic = "b, _, h + 4, w + 4"
    if "data_format" in options:
        x, want, symbolic = np.moveaxis(x, 1, 3), np.moveaxis(want, 1, 3), "b, h + 4, w + 4, _"
    function = functools.partial(jaxconv.conv2d_transpose, weight=weight, bias=bias, **options)
    output_size = options.pop("output_size", None)
    attrs = {"weight_attr": weight, "bias_attr": False if bias is None else bias}
    layer = nn.Conv2DTranspose(channels, filters, kernel, **attrs, **options)
    if output_size:  # Under symbolic sizes, the size asked for must follow the input's.
        margin = (output_size - np.array(x.shape[2:]) * stride).tolist()

        def function(x, fixed=function):
            sizes = zip(x.shape[2:], stride.tolist(), margin)
            return fixed(x, output_size=[n * s + m for n, s, m in sizes])

    for got in every_interface(function, lambda x: layer(x, output_size), x, symbolic):
        np.testing.assert_allclose(got, want, rtol=0, atol=2e-5)


GROUPED_NHWC = {"groups": 2, "data_format": "NHWC"}


@cases(
    (3, 5, {"data_format": "NHWC"}),
    (3, 5, {"bias": False}),
    (4, 6, GROUPED_NHWC),
    (4, 6, GROUPED_NHWC | {"padding": "same", "pads": [(1, 1), (1, 1)]}),
    (4, 6, GROUPED_NHWC | {"padding": "valid", "stride": (1, 2), "dilation": (2, 1)}),
    (4, 6, GROUPED_NHWC | {"padding": [[0, 0], [1, 2], [2, 1], [0, 0]], "pads": [(1, 2), (2, 1)]}),
    (4, 6, {"groups": 2, "padding": [[0, 0], [0, 0], [1, 1], [2, 2]], "pads": [(1, 1), (2, 2)]}),
    (4, 6, {"groups": 2, "padding": [1, 1, 2, 2], "pads": [(1, 1), (2, 2)]}),
    (4, 6, {"groups": 2, "padding": [1, 2], "pads": [(1, 1), (2, 2)]}),
    (4, 4, {"groups": 4, "stride": (1, 2)}),
    (4, 4, {"stride": (1, 2), "output_size": [18, 34]}),
)
def test_conv2d_transpose(case):
    check_transposed(random(4, case[0], 16, 16), case[1], **case[2])


@cases(
    *({"kernel": k, "filters": f} for k in [(1, 1), (2, 2), (3, 3), (2, 3)] for f in (1, 3)),
    *({"stride": stride} for stride in [(2, 2), (3, 3), (1, 2)]),
    {"padding": [1, 1], "pads": [(1, 1), (1, 1)]},
    {"padding": [2, 2], "pads": [(2, 2), (2, 2)]},
    {"padding": [0, 1], "pads": [(0, 0), (1, 1)]},
    {"padding": [1, 0, 0, 1], "pads": [(1, 0), (0, 1)]},
    {"padding": [1, 2, 0, 1], "pads": [(1, 2), (0, 1)]},
    *({"groups": groups, "filters": 12} for groups in (2, 3, 6)),
    *({"dilation": dilation} for dilation in [(2, 2), (1, 2)]),
    {"stride": 2, "padding": "SAME", "pads": [(1, 1), (0, 1)]},
    {"stride": 2, "padding": "VALID"},
    *({"stride": 2, "output_size": size} for size in ([25, 26], [26, 26])),
    {"bias": False},
    {"activation": jax.nn.relu},
)
def test_conv2d_transpose_grid(case):
    x = random(5, 6, 12 if "output_size" in case else 11, 12)
    check_transposed(x, **{"filters": 3} | case)


@cases(
    ("padding", {"padding": "future"}),
    ("padding", {"padding": [1, 2, 3, 4, 5]}),
    ("padding", {"padding": [[1, 1], [0, 0], [0, 0], [0, 0]]}),
    ("padding", {"padding": [[0, 0], [1, 1], [0, 0], [0, 0]]}),
    ("padding", {"padding": [[0, 0], [0, 0], [0, 0], [1, 1]], "data_format": "NHWC"}),
    ("output_size", {"output_size": "not_valid"}),
    ("data_format", {"data_format": "not_valid"}),
    ("groups", {"groups": 2}),
    ("groups", {"groups": 0}),
    ("x", {"x": np.zeros(0), "weight": np.zeros(0)}),
)
def test_conv2d_transpose_errors(case):
    with pytest.raises(ValueError, match=rf"conv2d_transpose\(\): {case[0]} must"):
        jaxconv.conv2d_transpose(
            **{"x": random(4, 3, 3, 3), "weight": random(3, 5, 3, 3)} | case[1]
        )


def test_conv2d_transpose_layer_rejects_negative_channels():
    with pytest.raises(ValueError, match="in_channels must be a positive int; got -2"):
        nn.Conv2DTranspose(-2, 5, 3)


@pytest.mark.parametrize(
    "spell", [lambda v: v[0] if v[0] == v[1] else v, list, tuple, np.array, jnp.array]
)
@cases(
    ((3, 4, 5, 6), np.float32, (3, 3), (1, 1), (1, 2), (1, 1)),
    ((5, 10, 13, 13), np.float64, (4, 4), (1, 2), (1, 1), (2, 2)),
    ((12, 4, 10, 10), np.float64, (3, 3), (1, 1), (1, 1), (2, 2)),
)
def test_unfold(case, spell, x64):
    shape, dtype, kernel, stride, padding, dilation = case
    x = random(*shape, dtype=dtype)
    want = reference.patches(x, kernel, stride, [(p, p) for p in padding], dilation)
    want = want.reshape(len(x), -1, want.shape[3] * want.shape[4])
    k, s, p, d = map(spell, (kernel, stride, padding, dilation))
    results = every_interface(lambda x: jaxconv.unfold(x, k, s, p, d), nn.Unfold(k, d, p, s), x)
    results += compat.nn.functional.unfold(x, k, d, p, s), compat.nn.Unfold(k, d, p, s)(x)
    for got in results:
        assert got.dtype == dtype
        np.testing.assert_array_equal(got, want)


@cases(
    (
        lambda: nn.Unfold([3, 3], dilation=[2, 2], stride=[1, 1]),
        "jaxconv.nn.Unfold() received unexpected keyword arguments 'dilation', 'stride'. \n"
        "Did you mean to use jaxconv.compat.nn.Unfold() instead?",
    ),
    (
        lambda: compat.nn.Unfold([3, 3], paddings=[2, 1]),
        "jaxconv.compat.nn.Unfold() received unexpected keyword argument 'paddings'. \n"
        "Did you mean to use jaxconv.nn.Unfold() instead?",
    ),
    (
        lambda: compat.nn.functional.unfold(random(1, 1, 4, 4), [3, 3], paddings=[2, 1]),
        "jaxconv.compat.nn.functional.unfold() received unexpected keyword argument 'paddings'. \n"
        "Did you mean to use jaxconv.nn.functional.unfold() instead?",
    ),
)
def test_did_you_mean(case):
    with pytest.raises(TypeError) as raised:
        case[0]()
    assert str(raised.value) == case[1]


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
            lambda x, mask=mask: jaxconv.fractional_max_pool2d(x, *case, mask),
            nn.FractionalMaxPool2D(*case, mask),
            x,
        )
        for got in results:
            np.testing.assert_equal(jax.device_get(got), want if mask else want[0])
    aliased = jaxconv.fractional_max_pool2d(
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
    got = jaxconv.fractional_max_pool2d(x, out, random_u=0.3)
    windows = [reference.fractional_windows(x.shape[2], out, None, 0.3)] * 2
    assert got.dtype == dtype
    np.testing.assert_array_equal(reference.wide(got), reference.max_pool(x, windows)[0])


def test_fractional_draws_u_from_the_key():
    x, key = random(2, 3, 7, 7), jax.random.key(1)
    want = jaxconv.fractional_max_pool2d(x, 5, random_u=jax.random.uniform(key))
    function = functools.partial(
        jaxconv.fractional_max_pool2d, output_size=5, random_u=None, key=key
    )
    for got in every_interface(function, lambda x: nn.FractionalMaxPool2D(5)(x, key=key), x):
        np.testing.assert_array_equal(got, want)


def test_fractional_takes_zero_channels():
    pool = functools.partial(jaxconv.fractional_max_pool2d, output_size=3, random_u=0.3)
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
        jaxconv.fractional_max_pool2d(random(2, 3, 7, 7), *case[1:])
