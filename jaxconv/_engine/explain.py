"""Tells users which lowerings a computation gets."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
from jax.extend.backend import backends
from jax.extend.core import Jaxpr, jaxprs_in_params

from jaxconv._arguments import option
from jaxconv._engine.choose import choose
from jaxconv._engine.inline import inlined_role
from jaxconv._engine.primitive import window_p
from jaxconv._errors import BadValueError
from jaxconv._interop.stand_in import follows_preferences, stand_in_p
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.op import Op
from jaxconv._ops.target import Target


class Plan(NamedTuple):
    """The lowerings of one op: for its result, and for its input's and weight's gradients.

    >>> jaxconv.explain(nn.MaxPool1D(2), jnp.ones((4, 6, 16)), platform="tpu")
    [Plan(op='max_pool', input=(4, 6, 16), forward='lax', input_grad='lax', weight_grad=None)]
    """

    op: str
    input: tuple[int, ...]
    forward: str
    input_grad: str
    weight_grad: str | None


def explain(
    function: Callable[..., Any], /, *args: Any, platform: str | None = None, **kwargs: Any
) -> list[Plan]:
    """Report the lowerings of each jaxconv op in `function(*args, **kwargs)`, without running it.

    Args:
        function: A jaxconv function or layer, anything that calls them, such as a network, or a
            function from `jaxconv.accelerate`.
        args, kwargs: Its arguments. A `jax.ShapeDtypeStruct` may stand for any array.
        platform: "cpu", "gpu", "cuda", "rocm", "oneapi", "tpu" or an installed plugin's; by default
            JAX's default backend. The answer is for one device.

    >>> x, weight = jnp.ones((8, 32, 56, 56)), jnp.ones((32, 1, 3, 3))
    >>> jaxconv.explain(jaxconv.conv2d, x, weight, groups=32, platform="gpu")
    [Plan(op='conv', input=(8, 32, 56, 56), forward='lax', input_grad='lax', weight_grad='lax')]
    """
    try:
        platforms = tuple(
            dict.fromkeys(["cpu", "gpu", "cuda", "rocm", "oneapi", "tpu", *backends()])
        )
        target = Target(option("platform", platform or jax.default_backend(), platforms))
    except BadValueError as error:
        error.caller = "jaxconv.explain"
        raise
    leaves, structure = jax.tree.flatten((function, args, kwargs))
    abstract = {i: x for i, x in enumerate(leaves) if isinstance(x, jax.ShapeDtypeStruct)}

    def call(traced: dict[int, Any]) -> Any:
        f, a, k = structure.unflatten(traced.get(i, leaf) for i, leaf in enumerate(leaves))
        return f(*a, **k)

    return list(_plans(jax.make_jaxpr(call)(abstract), target))


def _plans(jaxpr: Jaxpr, target: Target) -> Iterator[Plan]:
    for equation in jaxpr.eqns:
        params = equation.params
        if equation.primitive is window_p:
            if params["role"] != "max_pool_winner":
                yield _plan(params["op"], params["role"], target)
        elif equation.primitive is stand_in_p:
            if reading := params["call"].read([x.aval for x in equation.invars]):
                preferences = follows_preferences(reading.op, target)
                yield _plan(reading.op, reading.role, target, preferences)
        elif role := inlined_role(equation):
            if role != "max_pool_winner":
                first: Any = equation.invars[0].aval
                yield Plan(role, first.shape, "lax", "lax", "lax" if role in Conv.roles else None)
        else:
            for inner in jaxprs_in_params(params):
                yield from _plans(inner, target)


def _plan(op: Op, role: str, target: Target, preferences: bool = True) -> Plan:
    first, *others = (slot for slot in op.roles[role].takes if slot not in ("winner", "primal"))
    forward, by_first, *by_others = (
        choose(op, each, target, preferences).name
        for each in (role, *(op.gradient(role, slot) for slot in (first, *others)))
    )
    return Plan(role, op.shape(first), forward, by_first, by_others[0] if others else None)
