"""What gets compiled: symbolic shapes, other platforms, precision and index widths."""

import functools
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxconv as J
from tests.catalog import ENTRIES, FAMILIES, PLAIN_XLA
from tests.reference import assert_close, random
from tests.unit.test_transforms import assert_all_close, expected, grads


def export(function, operands, symbolic=None, **options):
    specs = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in operands]
    if symbolic:
        shape = jax.export.symbolic_shape(symbolic, like=specs[0].shape)
        specs[0] = jax.ShapeDtypeStruct(shape, specs[0].dtype)
    return jax.export.export(jax.jit(function), **options)(*specs)


@pytest.mark.parametrize("name", PLAIN_XLA)
@pytest.mark.thorough
def test_symbolic_batch(name):
    exported = export(grads(ENTRIES[name]), ENTRIES[name].operands(), "b, ...")
    operands = ENTRIES[name].operands(batch=8)
    assert_all_close(exported.call(*operands), expected(name, *operands))


@pytest.mark.parametrize("lowering", ["matmul", "winograd", "fft"])
@pytest.mark.thorough
def test_symbolic_batch_in_pieces(lowering, monkeypatch, pieces):
    for budget in ("CPU_BUDGET", "ACCELERATOR_BUDGET"):
        monkeypatch.setattr(f"jaxconv._ops.tuning.{budget}", 1024)
    entry = FAMILIES["conv"].using(lowering)
    operands = entry.operands(batch=8)
    got = export(lambda *xs: grads(entry)(*xs), operands, "c, ...").call(*operands)
    assert pieces
    assert_all_close(got, expected("conv", *operands))


SIZED = {name: FAMILIES[name] for name in ("conv", "conv_transpose", "unfold", "max", "avg", "lp")}
SIZED |= {name: FAMILIES[name] for name in ("interpolate", "nearest", "wrapped_max", "frames")}
for _name, _function in {
    "same": functools.partial(
        J.max_pool2d, kernel_size=3, stride=2, padding="same", ceil_mode=True
    ),
    "ceil": functools.partial(J.avg_pool2d, kernel_size=2, ceil_mode=True),
    "global": functools.partial(J.adaptive_avg_pool2d, output_size=1),
    "doubled": functools.partial(J.interpolate, scale_factor=2, mode="bilinear"),
    "padded": functools.partial(J.pad, pad=(2, 1, 0, 5), mode="circular"),
    "reflect": lambda x: J.conv2d(x, random(2, 2, 3, 3), padding=1, padding_mode="reflect"),
    "strided same": lambda x: J.conv2d(x, random(2, 2, 3, 3), stride=2, padding="same"),
}.items():
    SIZED[_name] = FAMILIES["max"]._replace(function=_function)


@pytest.mark.parametrize("name", SIZED)
@pytest.mark.thorough
def test_symbolic_spatial_sizes(name):
    entry = SIZED[name]
    x, *rest = entry.operands()
    step = jax.jit(lambda *xs: (entry(*xs), grads(entry)(*xs)))
    exported = export(step, [x, *rest], "b, _, h + 3" + ", w + 3" * (x.ndim - 3))
    x = random(3, x.shape[1], *(7, 10)[: x.ndim - 2])
    assert_all_close(exported.call(x, *rest), step(x, *rest))


@pytest.mark.thorough
def test_serialized_module_runs_without_jaxconv(tmp_path):
    def network(x):
        y = J.conv2d(x, random(2, 1, 3, 3), padding=1, groups=2)
        return sum(entry(y).sum() for entry in FAMILIES.values() if entry.shapes == ((2, 8, 6),))

    x = random(3, 2, 8, 6)
    (tmp_path / "module").write_bytes(export(network, [x], "b, ...").serialize())
    np.save(tmp_path / "x.npy", x)
    program = (
        "import jax, numpy, sys\n"
        "module = jax.export.deserialize(bytearray(open('module', 'rb').read()))\n"
        "y = module.call(numpy.load('x.npy'))\n"
        "assert 'jaxconv' not in sys.modules\n"
        "numpy.save('y.npy', y)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert_close(np.load(tmp_path / "y.npy"), network(x))


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("name", FAMILIES)
def test_exports_for_accelerators(name, platform):
    entry = FAMILIES[name]
    module = export(grads(entry), entry.operands(), platforms=[platform]).mlir_module()
    assert module.count("stablehlo.convolution") == (3 if "conv" in name else 0)


def test_one_export_holds_each_platforms_lowering():
    conv = functools.partial(J.conv2d, groups=32)
    operands = random(2, 32, 28, 28), random(32, 1, 3, 3)
    for platforms, count in [(["cpu"], 0), (["tpu"], 1), (["cpu", "tpu"], 1)]:
        module = export(conv, operands, platforms=platforms).mlir_module()
        assert module.count("stablehlo.convolution") == count


@pytest.mark.parametrize("how", ["keyword", "context"])
@pytest.mark.parametrize("name", [name for name in PLAIN_XLA if "conv" in name])
def test_precision_reaches_both_gradients(name, how):
    entry = ENTRIES[name]

    def conv(*operands):
        if how == "keyword":
            return entry.function(*operands, precision="highest")
        with jax.default_matmul_precision("highest"):  # It ends before the gradients are traced.
            return entry(*operands)

    with jax.default_matmul_precision("default"):
        step = grads(entry._replace(function=conv))
        module = export(step, entry.operands(), platforms=["tpu"]).mlir_module()
    products = re.findall(r"stablehlo\.(?:convolution|dot_general).*", module)
    assert len(products) >= 3 or name in ("conv-shift", "conv-loop")  # Always in full precision.
    assert all(product.count("HIGHEST") == 2 for product in products)


@pytest.mark.parametrize("lowering", [None, "lax"])
def test_planes_past_int32_pool_but_have_no_mask(lowering):
    x = jax.ShapeDtypeStruct((1, 1, 2**16, 2**16), jnp.float32)
    pool = functools.partial(J.max_pool2d, kernel_size=2, lowering=lowering)
    assert jax.jit(jax.grad(lambda x: pool(x).sum())).lower(x).out_info.shape == x.shape
    with pytest.raises(ValueError, match="int32"):
        jax.eval_shape(functools.partial(pool, return_mask=True), x)


def test_adaptive_windows_where_products_pass_int32():
    n, out = 70001, 50000
    want = (np.arange(1, out + 1) * n + out - 1) // out - 1
    np.testing.assert_array_equal(J.adaptive_max_pool1d(jnp.arange(n)[None], out)[0], want)
