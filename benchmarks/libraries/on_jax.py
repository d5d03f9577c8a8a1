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


def function_and_operands(case, lax=False):
    jax.config.update("jax_enable_x64", case.dtype == "float64")
    if case.family == "network":
        as_array = functools.partial(jnp.asarray, dtype=case.dtype)
        function, operands = networks.build(case, jax_functional("lax" if lax else None), as_array)
        return function, list(map(as_array, operands))
    if lax:
        function = plain_lax.function(case)
    else:
        spatial = ["L", "HW", "DHW"][case.rank - 1]
        data_format = f"N{spatial}C" if case.channel_last else f"NC{spatial}"
        function = functools.partial(
            getattr(jaxconv, case.op), **case.args, data_format=data_format
        )
    x, *rest = (jnp.asarray(x, case.dtype) for x in case.operands())
    return function, [jnp.moveaxis(x, 1, -1) if case.channel_last else x, *rest]


def train_step(function):
    def step(cotangent, *operands):
        y, pull_back = jax.vjp(function, *operands)
        return y, *pull_back(cotangent)

    return step


def prepare(case, train, lax=False):
    function, (x, *rest) = function_and_operands(case, lax)
    if case.inside:
        x, one = jnp.stack([x, -x]), function

        def function(xs, *rest):
            each = lambda x: one(x, *rest)  # noqa: E731
            return jax.lax.map(each, xs) if case.inside == "scan" else jax.vmap(each)(xs)

    operands = [x, *rest]
    first = (lambda y: jnp.moveaxis(y, -1, 1)) if case.channel_last else (lambda y: y)
    if train:
        cotangent = jnp.asarray(
            data(jax.eval_shape(lambda: first(function(*operands))).shape, 9), case.dtype
        )
        operands.insert(0, jnp.moveaxis(cotangent, 1, -1) if case.channel_last else cotangent)
    step = jax.jit(train_step(function) if train else lambda *operands: (function(*operands),))

    def results(arrays):
        return [np.asarray(first(a) if i < 2 else a, np.float64) for i, a in enumerate(arrays)]

    return lambda: jax.block_until_ready(step(*operands)), results
