"""Forward convolutions."""

import functools

import chex
import jax
import numpy as np
import pytest

import jaxconv as J
from jaxconv import nn
from jaxconv.compat.nn import functional as F
from tests import reference
from tests.reference import random
from tests.unit.ops.common import FIVE, ONES, SQUARE, THREE, cases, every_interface, examples, row

EXAMPLES = {
    "same keeps dilation": (
        lambda: J.conv1d(FIVE, ONES, padding="Same", dilation=2),
        [4, 6, 9, 6, 8],
    ),
    "same_upper": (lambda: J.conv1d(THREE, row(1, 1), padding="same_upper"), [3, 5, 3]),
    "same_lower": (lambda: J.conv1d(THREE, row(1, 1), padding="SAME_LOWER"), [1, 3, 5]),
    "same strided": (lambda: J.conv1d(FIVE, ONES, stride=2, padding="same"), [3, 9, 9]),
    "causal": (lambda: J.conv1d(FIVE, row(1, 1), padding="causal", dilation=2), [1, 2, 4, 6, 8]),
    "reflect": (
        lambda: J.conv1d(THREE, row(1), padding=[2, 1], padding_mode="reflect"),
        [3, 2, 1, 2, 3, 2],
    ),
    "replicate": (
        lambda: J.conv1d(THREE, row(1), padding=1, padding_mode="replicate"),
        [1, 1, 2, 3, 3],
    ),
    "circular": (
        lambda: J.conv1d(THREE, row(1), padding=1, padding_mode="circular"),
        [3, 1, 2, 3, 1],
    ),
    "compat valid reflect": (
        lambda: F.conv1d(THREE, ONES, padding="valid", padding_mode="reflect"),
        [6],
    ),
    "activation after bias": (
        lambda: J.conv1d(THREE, row(1), np.float32([-2]), activation=jax.nn.relu),
        [0, 0, 1],
    ),
    "conv pads top, bottom, left, right": (
        lambda: J.conv2d(SQUARE, row(1)[None], padding=[0, 1, 0, 0]),
        [1, 2, 3, 4, 0, 0],
    ),
}


@examples(EXAMPLES)
def test_examples(compute, want):
    np.testing.assert_array_equal(compute().ravel(), want)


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
    function = functools.partial(J.conv1d, weight=weight, bias=bias, **options)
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
            lambda x, w: J.conv1d(x, w),
            lambda x, w: J.conv1d(x=x, weight=w),
            lambda x, w: J.conv1d(input=x, weight=w),
            lambda x, w: J.conv1d(x, weight=w),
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
