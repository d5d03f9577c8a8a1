"""jaxconv and plain lax: the same jitted steps around either's ops."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

import jaxconv
from benchmarks import networks
from benchmarks.cases import data
from benchmarks.libraries import plain_lax
from examples.backend import jax_functional


def describe():
    return f"jax {jax.__version__} on {jax.devices()[0].device_kind}"


def _namespace(channel_last, lax):
    F, axis = jax_functional("lax" if lax else None, channel_last), -1 if channel_last else 1
    F.conv2d_relu = functools.partial(F.conv2d, activation=jax.nn.relu)
    F.to_last, F.from_last = (
        lambda x: jnp.moveaxis(x, axis, -1),
        lambda x: jnp.moveaxis(x, -1, axis),
    )
    F.join = lambda *arrays: jnp.concatenate(arrays, axis)
    F.layer_norm = lambda x, _, weight, bias: jax.nn.standardize(x) * weight + bias
    F.gelu = lambda x, approximate: jax.nn.gelu(x)
    return F


def layer(case):
    spatial = ["L", "HW", "DHW"][case.rank - 1]
    data_format = f"N{spatial}C" if case.channel_last else f"NC{spatial}"
    return functools.partial(getattr(jaxconv, case.op), **case.args, data_format=data_format)


def function_and_operands(case, lax=False):
    jax.config.update("jax_enable_x64", case.dtype == "float64")
    x, *rest = (jnp.asarray(x, case.dtype) for x in case.operands())
    x = jnp.moveaxis(x, 1, -1) if case.channel_last else x
    if case.family == "network":
        F, cast = _namespace(case.channel_last, lax), lambda a: a.astype(jnp.dtype(case.dtype))
        function, rest = networks.build(case, F, cast, lambda f: jax.eval_shape(f, x))
    else:
        function = plain_lax.function(case) if lax else layer(case)
    return function, [x, *map(jnp.asarray, rest)]


def train_step(function, fixed=0):
    """The result, and the gradients of all operands but the first `fixed`."""

    def step(cotangent, *operands):
        y, pull_back = jax.vjp(functools.partial(function, *operands[:fixed]), *operands[fixed:])
        return y, *pull_back(cotangent)

    return step


def prepare(case, train, lax=False):
    function, (x, *rest) = function_and_operands(case, lax)
    one = function
    if case.ensemble:
        rest = [jnp.stack([w * (i + 1) for i in range(case.ensemble)]) for w in rest]

        def function(x, weights):
            return jnp.concatenate(jax.vmap(one, (None, 0))(x, weights))

    elif case.inside:
        x = jnp.stack([x, -x])

        def function(xs, *rest):
            each = lambda x: one(x, *rest)  # noqa: E731
            return jax.lax.map(each, xs) if case.inside == "scan" else jax.vmap(each)(xs)

    operands, channel = [x, *rest], 1 + bool(case.inside)
    first = (lambda y: jnp.moveaxis(y, -1, channel)) if case.channel_last else (lambda y: y)
    if train:
        shape = jax.eval_shape(lambda *xs: first(function(*xs)), *operands).shape
        cotangent = jnp.asarray(data(shape, 9), case.dtype)
        operands.insert(0, jnp.moveaxis(cotangent, channel, -1) if case.channel_last else cotangent)
    step = jax.jit(train_step(function, case.fixed) if train else lambda *xs: (function(*xs),))

    def results(arrays):
        return [np.asarray(first(a) if i < 2 - case.fixed else a) for i, a in enumerate(arrays)]

    return lambda: jax.block_until_ready(step(*operands)), results
