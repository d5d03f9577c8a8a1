"""Unfold and fold."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy import inf

import jaxconv as J
from jaxconv import compat, nn
from tests import reference
from tests.reference import random
from tests.unit.ops.common import SQUARE, cases, every_interface, examples, row

EXAMPLES = {
    "unfold pads top, left, bottom, right": (
        lambda: J.unfold(SQUARE, 1, 1, [0, 1, 0, 0]),
        [0, 1, 2, 0, 3, 4],
    ),
    "fold pads as unfold": (
        lambda: J.fold(row(9, 1, 2, 9, 3, 4), 2, 1, 1, [0, 1, 0, 0]),
        [1, 2, 3, 4],
    ),
    "unfold copies inf": (lambda: J.unfold(row(inf, 2), (1, 2)), [inf, 2]),
}


@examples(EXAMPLES)
def test_examples(compute, want):
    np.testing.assert_array_equal(compute().ravel(), want)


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
    results = every_interface(lambda x: J.unfold(x, k, s, p, d), nn.Unfold(k, d, p, s), x)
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
