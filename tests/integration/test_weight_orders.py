"""Every convolution lowering takes a weight with its axes in any order."""

import itertools

import jax
import numpy as np
import pytest
from jax import lax

import jaxconv as J
from jaxconv._engine.choose import FAMILIES
from jaxconv._ops.conv.op import Conv
from tests.lax_calls import whole, with_gradients
from tests.reference import assert_close

LOWERINGS = [each.name for each in FAMILIES[Conv] if not each.base]


@pytest.mark.thorough
@pytest.mark.parametrize("lowering", LOWERINGS)
@pytest.mark.parametrize(("index", "order"), list(enumerate(itertools.permutations("FCK"))))
def test_weight_order(lowering, index, order):
    kernel = "".join({"F": "O", "C": "I", "K": "HW"}[name] for name in order)
    data, groups = ["NHWC", "NCHW"][index // 2 % 2], 2 if lowering == "groups" else 1 + index % 2
    sizes = {"N": 2, "C": 2 * groups, "H": 4, "W": 5}, {"O": 3 * groups, "I": 2, "H": 3, "W": 2}
    rng = np.random.default_rng(index)
    operands = [whole(rng, [*map(size.get, names)]) for size, names in zip(sizes, (data, kernel))]

    @with_gradients
    def f(x, w):
        layouts = data, kernel, data
        return lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, layouts, groups)

    forced = J.accelerate(f, lowering=lowering)
    assert {plan.forward for plan in J.explain(forced, *operands)} == {lowering}
    jax.tree.map(assert_close, jax.jit(forced)(*operands), jax.jit(f)(*operands))


@pytest.mark.parametrize("lowering", [None, "halide", "matmul"])
@pytest.mark.parametrize("groups", [1, 8])
def test_a_transposed_convolutions_weight_is_mirrored(lowering, groups):
    rng = np.random.default_rng(groups)
    operands = whole(rng, [4, 9, 10, 8]), whole(rng, [4, 3, 8 // groups, 16])

    @with_gradients
    def f(x, w):
        pads, layouts = [(2, 2), (1, 2)], ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, w, (1, 1), pads, (2, 2), None, layouts, groups)

    step = jax.jit(J.accelerate(f, lowering=lowering))
    jax.tree.map(np.testing.assert_array_equal, step(*operands), jax.jit(f)(*operands))
    if lowering == "halide":
        assert " reverse(" not in step.lower(*operands).compile().as_text()
