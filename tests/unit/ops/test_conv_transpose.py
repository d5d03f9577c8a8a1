"""Transposed convolutions."""

import functools

import jax
import numpy as np
import pytest

import jaxconv as J
from jaxconv import nn
from tests import reference
from tests.reference import random
from tests.unit.ops.common import SQUARE, THREE, cases, every_interface, examples, row

EXAMPLES = {
    "transposed": (lambda: J.conv1d_transpose(row(1, 2), row(1, 10), stride=2), [1, 10, 2, 20]),
    "size restores crop": (
        lambda: J.conv1d_transpose(THREE, THREE, None, 2, 1, output_size=6),
        [2, 5, 4, 9, 6, 9],
    ),
    "output_padding below dilation": (
        lambda: J.conv1d_transpose(row(1, 2), row(1, 10), None, 1, 0, 1, dilation=2),
        [1, 2, 10, 20, 0],
    ),
    "transposed same": (lambda: J.conv1d_transpose(THREE, THREE, None, 2, "same"), [2, 5, 4, 9, 6]),
    "transposed same_upper": (
        lambda: J.conv1d_transpose(THREE, THREE, None, 2, "same_upper"),
        [1, 2, 5, 4, 9, 6],
    ),
    "transposed same_lower": (
        lambda: J.conv1d_transpose(THREE, THREE, None, 2, "same_lower"),
        [2, 5, 4, 9, 6, 9],
    ),
    "short kernel same_upper": (
        lambda: J.conv1d_transpose(row(1, 2), row(1), None, 2, "same_upper"),
        [1, 0, 2, 0],
    ),
    "size entries may be arrays": (
        lambda: J.conv2d_transpose(SQUARE, row(1)[None], stride=2, output_size=[np.array([3]), 3]),
        [1, 0, 2, 0, 0, 0, 3, 0, 4],
    ),
}


@examples(EXAMPLES)
def test_examples(compute, want):
    np.testing.assert_array_equal(compute().ravel(), want)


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
    function = functools.partial(J.conv2d_transpose, weight=weight, bias=bias, **options)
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
@pytest.mark.thorough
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
        J.conv2d_transpose(**{"x": random(4, 3, 3, 3), "weight": random(3, 5, 3, 3)} | case[1])


def test_conv2d_transpose_layer_rejects_negative_channels():
    with pytest.raises(ValueError, match="in_channels must be a positive int; got -2"):
        nn.Conv2DTranspose(-2, 5, 3)


def test_transposed_same_follows_the_input_length():
    y = J.conv2d_transpose(random(1, 1, 11, 12), random(1, 1, 3, 3), stride=2, padding="same")
    assert y.shape == (1, 1, 21, 24)
