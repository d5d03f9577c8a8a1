"""JAX's global modes and odd dtypes. The whole suite runs under strict promotion of both kinds."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxconv as J
from tests import reference
from tests.catalog import ENTRIES, FAMILIES
from tests.reference import random
from tests.unit.test_transforms import assert_all_close, expected, grads


def test_promotion_is_strict():
    with pytest.raises(ValueError, match="rank"):
        jnp.ones(2) + jnp.ones((2, 2))
    with pytest.raises(ValueError, match="strict"):
        jnp.ones(2) + jnp.arange(2)


@pytest.mark.parametrize("algorithm", ["TF32_TF32_F32", "BF16_BF16_F32_X3", "F16_F16_F16"])
@pytest.mark.parametrize("name", [name for name in ENTRIES if "conv" in name])
@pytest.mark.thorough
def test_algorithms_for_matrix_products_are_ignored_as_in_lax(name, algorithm):
    operands = jax.device_put(ENTRIES[name].operands(), jax.devices("cpu")[0])
    with jax.default_matmul_precision(algorithm):
        got = jax.jit(grads(ENTRIES[name]))(*operands)
    assert_all_close(got, expected(name, *operands))


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.thorough
def test_export_of_a_symbolic_number_of_mapped_operands(name):
    entry = FAMILIES[name]
    *fixed, mapped = entry.operands()[:2]  # The weight, where there is one.
    step = jax.jit(
        jax.vmap(lambda a: grads(entry._replace(shapes=[0] * (len(fixed) + 1)))(*fixed, a))
    )
    spec = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("m"), *mapped.shape), mapped.dtype)
    stacked = jnp.stack([mapped, -mapped, 2 * mapped])
    assert_all_close(jax.export.export(step)(spec).call(stacked), step(stacked))


@pytest.mark.parametrize(
    "dtype",
    ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e8m0fnu", "float4_e2m1fn", "int4"],
)
@pytest.mark.parametrize(
    ("lowering", "stride"), [(None, 1), ("lax", 1), ("reshape", 3), ("stack", 3)]
)
@pytest.mark.thorough
def test_max_pools_of_narrow_dtypes(dtype, lowering, stride):
    sign = 1 if dtype == "float8_e8m0fnu" else -1
    x = (sign * 2.0 ** np.random.default_rng(0).integers(0, 3, (1, 2, 7, 7))).astype(
        jnp.dtype(dtype)
    )
    got = J.max_pool2d(x, 3, stride, 1, return_mask=True, lowering=lowering)
    want = reference.max_pool(x, [reference.regular_windows(7, 3, stride, (1, 1))] * 2)
    assert got[0].dtype == x.dtype
    np.testing.assert_equal((reference.wide(got[0]), np.asarray(got[1])), want)


@pytest.mark.parametrize("name", ["adaptive_max_pool2d", "fractional_max_pool2d"])
def test_mapped_samples_keep_sharing_their_windows(name):
    options = {"random_u": 0.3} if "fractional" in name else {}
    pool = functools.partial(getattr(J, name), output_size=11, **options)
    x = random(4, 16, 16, 16)
    for function in (pool, jax.vmap(pool)):
        step = jax.jit(jax.grad(lambda x, f=function: f(x).sum()))
        module = jax.export.export(step, platforms=["cpu"])(x).mlir_module()
        assert "scatter" not in module


def test_explain_knows_when_windows_are_not_shared():
    x, keys = random(4, 16, 16, 16), jax.random.split(jax.random.key(0), 4)
    pool = jax.vmap(lambda x, key: J.fractional_max_pool2d(x, 11, key=key, lowering="gather"))
    (plan,) = J.explain(pool, x, keys, platform="tpu")
    assert (plan.forward, plan.input_grad) == ("gather", "lax")
