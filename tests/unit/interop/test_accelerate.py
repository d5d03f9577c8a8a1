"""`accelerate`: what it replaces, where it reaches, and what it leaves alone."""

import functools
import gc
import inspect
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxconv as J
from tests.lax_calls import (
    WINDOWED,
    assert_replaced,
    assert_same,
    check_pool,
    equations,
    lowered,
    primitives,
    whole,
)

RNG = np.random.default_rng(0)
X, W = whole(RNG, (2, 8, 4)), whole(RNG, (3, 4, 4))
FLAX = "NHC", "HIO", "NHC"


def conv(x, w):
    return lax.conv_general_dilated(x, w, (1,), "SAME", dimension_numbers=FLAX)


def network(x, w):
    x = lax.reduce_window(conv(x, w), -np.inf, lax.max, (1, 3, 1), (1, 2, 1), "SAME")
    x = lax.conv_transpose(x, w, (2,), "SAME", dimension_numbers=FLAX)
    return lax.reduce_window(x, 0.0, lax.add, (1, 3, 1), (1, 2, 1), "SAME")


def gradient(f):
    return jax.value_and_grad(lambda x, w: f(x, w).sum(), (0, 1))


@jax.custom_jvp
def with_jvp(x, w):
    return conv(x, w)


with_jvp.defjvp(lambda p, t: (conv(*p), 3 * conv(t[0], p[1]) + conv(p[0], t[1])))


@jax.custom_vjp
def with_vjp(x, w):
    return conv(x, w)


with_vjp.defvjp(lambda x, w: (conv(x, w), w), lambda w, g: (conv(g, w), 5 * w))


def on_two_devices(x, w):
    mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")[:2]), "data")
    specs = {"in_specs": (jax.P("data"), jax.P()), "out_specs": jax.P("data")}
    return jax.shard_map(network, mesh=mesh, **specs)(x, w)


CONSTRUCTS = {
    "jit": jax.jit(conv),
    "scan": lambda x, w: lax.scan(lambda x, _: (conv(x, w), None), x, length=2)[0],
    "cond": lambda x, w: lax.cond(x[0, 0, 0] < 9, conv, lambda x, w: -conv(x, w), x, w),
    "checkpoint": jax.checkpoint(conv),
    "custom_jvp": with_jvp,
    "custom_vjp": with_vjp,
    "shard_map": on_two_devices,
}


@pytest.mark.parametrize("name", CONSTRUCTS)
def test_reaches_inside(name):
    f = CONSTRUCTS[name]
    for accelerated in J.accelerate(f), J.accelerate(gradient(f)), gradient(J.accelerate(f)):
        assert_replaced(accelerated, X, W)
    assert_same(jax.jit(gradient(J.accelerate(f)))(X, W), jax.jit(gradient(f))(X, W))


def test_reaches_inside_while_loop():
    def f(x, w):
        return lax.while_loop(lambda x: abs(conv(x, w)).sum() < 1e3, lambda x: conv(x, w), x)

    assert_replaced(J.accelerate(f), X, W)
    assert_same(J.accelerate(f)(X, W), f(X, W))


def test_vmap_and_second_derivatives():
    def transformed(f):
        per_sample = jax.vmap(gradient(f), (0, None))
        return lambda x, w: jax.jvp(lambda w: per_sample(x[:, None], w), (w,), (w,))

    assert_replaced(transformed(J.accelerate(network)), X, W)
    got, want = (jax.jit(transformed(f))(X, W) for f in (J.accelerate(network), network))
    assert_same(got, want)


def test_explicit_mesh():
    with jax.set_mesh(jax.make_mesh((2,), ("data",), devices=jax.devices("cpu")[:2])):
        x, w = jax.device_put((X, W), (jax.P("data"), jax.P()))
        got = jax.jit(J.accelerate(network))(x, w)
        assert jax.typeof(got) == jax.typeof(jax.eval_shape(network, x, w))
    assert_same(got, jax.jit(network)(X, W))


@pytest.mark.parametrize("seed", range(3))
def test_pools(seed):
    check_pool(seed)


@pytest.mark.parametrize("lowering", [None, "slices", "stack", "gather", "halide"])
def test_gradient_of_a_dilated_sum(lowering):
    def total(x):
        return lax.reduce_window(x, 0.0, lax.add, (3,), (3,), "VALID", None, (2,)).sum()

    gradient = jax.grad(J.accelerate(total, lowering=lowering))(jnp.ones(9))
    assert gradient.tolist() == [1, 0, 1, 1, 1, 1, 0, 1, 0]


def test_integer_minimum():
    x = jnp.array([[127, -128, 3, 5]], jnp.int8)

    def f(x):
        return lax.reduce_window(x, np.int8(127), lax.min, (1, 2), (1, 2), [(0, 0), (1, 1)])

    assert_replaced(J.accelerate(f), x)
    assert J.accelerate(f)(x).tolist() == [[127, -128, 5]]


def test_nan_wins_and_takes_the_gradient():
    def f(x):
        return lax.reduce_window(x, -np.inf, lax.max, x.shape, (1,), "VALID")[0]

    x = jax.device_put(jnp.arange(5000.0).at[7].set(np.nan), jax.devices("cpu")[0])
    y, slope = jax.jit(J.accelerate(jax.value_and_grad(f)))(x)
    assert np.isnan(y) and np.flatnonzero(slope).tolist() == [7]


def test_derived_gradients_get_their_roles():
    forward = ["conv", "max_pool", "conv_transpose", "sum_pool"]
    backward = ["sum_pool_grad", "conv", "max_pool_grad", "conv_transpose"]
    for f in J.accelerate(gradient(network)), gradient(J.accelerate(network)):
        roles = [plan.op for plan in J.explain(f, X, W)]
        assert sorted(roles) == sorted(forward + backward + ["conv_weight_grad"] * 2)


def test_a_transposed_convolution_at_stride_one_skips_its_padding():
    def f(x, w):
        return lax.conv_transpose(x, w, (1,), "VALID", dimension_numbers=FLAX)

    plans = J.explain(J.accelerate(gradient(f)), X[:, :1], W)
    assert [plan[:2] for plan in plans] == [
        ("conv_transpose", (2, 1, 4)),
        ("conv_weight_grad", (2, 3, 4)),
        ("conv", (2, 3, 4)),
    ]
    assert_same(*(jax.jit(gradient(g))(X[:, :1], W) for g in (J.accelerate(f), f)))


def test_neither_data_nor_kernels_are_transposed():
    jaxpr = jax.make_jaxpr(J.accelerate(gradient(network)))(X, W).jaxpr
    stand_ins = [each for each in equations(jaxpr) if "call" in each.params]
    assert len(stand_ins) == 10
    for equation in stand_ins:
        types = [x.aval for x in equation.invars]
        op, _, compute = equation.params["call"].read(types)

        def run(role, *_, op=op):
            return jnp.zeros(op.shape(op.roles[role].gives))

        assert op.channel_last
        assert "transpose" not in primitives(functools.partial(compute, run), *types)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_accelerators_get_the_same_program(platform):
    for f in network, jax.checkpoint(network, policy=jax.checkpoint_policies.dots_saveable):
        want = lowered(gradient(f), platform, X, W)
        assert lowered(J.accelerate(gradient(f)), platform, X, W) == want
        assert lowered(gradient(J.accelerate(f)), platform, X, W) == want


def test_each_platform_of_an_export_gets_its_own():
    f = jax.jit(J.accelerate(conv))
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 8, 4"), jnp.float32)
    export = jax.export.export(f, platforms=["cpu", "cuda", "tpu"])(shape, W)
    assert_same(export.call(X, W), conv(X, W))
    assert lowered(f, "cpu", X, W) != lowered(jax.jit(conv), "cpu", X, W)


def test_a_named_lowering_is_used_where_it_suits():
    f = J.accelerate(network, lowering="matmul")
    assert [plan.forward == "matmul" for plan in J.explain(f, X, W)] == [True, False] * 2
    assert "stablehlo.convolution" not in lowered(f, "cpu", X, W)


def test_what_jaxconv_cannot_express_stays():
    def f(x, w):
        spaced = lax.reduce_window(x, 0.0, lax.add, (1, 2, 1), (1, 1, 1), "VALID", (1, 2, 1))
        empty = lax.reduce_window(x, -np.inf, lax.max, (1, 1, 1), (1, 1, 1), [(1, 0)] * 3)
        return spaced, empty, conv(x.astype(int), w.astype(int)), conv(x[:0], w)

    assert primitives(J.accelerate(f), X, W) == primitives(f, X, W)
    assert len([name for name in primitives(f, X, W) if name in WINDOWED]) == 4


def test_any_arguments_and_results():
    def f(batch, *, activation, mode="train"):
        """Help."""
        y = activation(conv(batch["x"], batch["w"])) if batch["on"] else None
        return {"y": y, "mode": mode, "count": 3, "constant": jnp.asarray(2.0)}

    accelerated = J.accelerate(f)
    got = accelerated({"x": X, "w": W, "on": True}, activation=jnp.abs, mode="test")
    assert (got["mode"], got["count"]) == ("test", 3) and isinstance(got["constant"], jax.Array)
    assert_same(got["y"], abs(conv(X, W)))
    assert (inspect.signature(accelerated), accelerated.__doc__) == (inspect.signature(f), "Help.")


def test_a_changed_weight_is_seen():
    weights = [W]
    f = J.accelerate(lambda x: conv(x, weights[0]))
    before, weights[0] = f(X), 2 * W
    assert_same(f(X), 2 * before)


def test_nothing_is_kept():
    weight = jnp.array(W)
    reference = weakref.ref(weight)
    with jax.checking_leaks():
        J.accelerate(functools.partial(with_vjp, X, weight))()
        jax.jit(gradient(J.accelerate(with_vjp))).trace(X, weight)
    del weight
    gc.collect()
    assert reference() is None


def test_an_inner_jit_is_not_compiled_again(caplog):
    f = J.accelerate(jax.jit(lambda x, w: jax.nn.relu(conv(x, w))))
    with jax.log_compiles():
        f(X, W)
        assert "Compiling" in caplog.text
        caplog.clear()
        f(X, W)
    assert "Compiling" not in caplog.text


def test_bad_arguments():
    with pytest.raises(TypeError, match=r"jaxconv.accelerate\(\): f must be callable"):
        J.accelerate("lax")
    with pytest.raises(ValueError, match=r"jaxconv.accelerate\(\): lowering must be None or"):
        J.accelerate(conv, lowering="abacus")


@pytest.mark.parametrize(
    "f", [J.accelerate(conv), lambda x, w: J.conv1d(x, w.T, data_format="NLC")]
)
def test_convolutions_saveable(f):
    def convolutions(policy):
        block = jax.checkpoint(
            lambda x, w: jnp.sin(f(x, w) @ w[0]) * jnp.cos(f(x, w)), policy=policy
        )
        names = primitives(gradient(block), X, W)
        return sum(name.startswith("jaxconv") for name in names), names.count("dot_general")

    assert convolutions(J.convolutions_saveable) == (6, 3)
    assert convolutions(jax.checkpoint_policies.dots_saveable) == (8, 3)
