"""The primitive that stands in for a call of lax until the platform is known.

Then it becomes a jaxconv op, or, where jaxconv has nothing better, the very call that it replaced.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
from jax.extend.core import Primitive, primitives
from jax.interpreters import mlir

from jaxconv._engine.choose import choose
from jaxconv._engine.primitive import lower_for, register_lowering, target_of
from jaxconv._engine.run import run
from jaxconv._interop import convolutions, pools
from jaxconv._interop.reading import Reading
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.op import Op
from jaxconv._ops.target import Target

READERS: dict[Primitive, Callable[..., Reading | None]] = {
    primitives.conv_general_dilated_p: convolutions.read,
    primitives.reduce_window_sum_p: pools.read_sum,
    primitives.reduce_window_max_p: functools.partial(pools.read_extremum, False),
    primitives.reduce_window_min_p: functools.partial(pools.read_extremum, True),
    primitives.select_and_gather_add_p: pools.read_tangent,
    primitives.select_and_scatter_add_p: pools.read_gradient,
}

Items = tuple[tuple[str, Any], ...]


class Call(NamedTuple):
    """A call of lax.

    JAX's gradients reverse or pad an array before they pass it to lax, which jaxconv's roles do not
    need. `source` holds that step's parameters, and its operand then follows the call's own.
    """

    primitive: Primitive
    items: Items
    source: Items | None
    lowering: str | None

    @property
    def params(self) -> dict[str, Any]:
        return dict(self.items)

    def own(self, operands: Sequence[Any]) -> Sequence[Any]:
        """Those of a stand-in's operands that lax takes."""
        return operands[:-1] if self.source else operands

    def original(self, *operands: jax.Array) -> jax.Array:
        return self.primitive.bind(*self.own(operands), **self.params)

    def result_type(self, types: Sequence[Any]) -> Any:
        result, _ = self.primitive.abstract_eval(*self.own(types), **self.params)
        return result

    def read(self, types: Sequence[Any]) -> Reading | None:
        """The call as a role of an op, or None if jaxconv cannot express it."""
        source = dict(self.source) if self.source else None
        reading = READERS[self.primitive](types, self.result_type(types), self.params, source)
        return reading and reading._replace(op=reading.op.replace(lowering=self.lowering))


stand_in_p = Primitive("jaxconv_stand_in")
stand_in_p.def_abstract_eval(lambda *types, call: call.result_type(types))


@functools.partial(jax.jit, static_argnames="call")
def _compiled(*operands: jax.Array, call: Call) -> jax.Array:
    return stand_in_p.bind(*operands, call=call)


@stand_in_p.def_impl
def _run_eagerly(*operands: jax.Array, call: Call) -> jax.Array:
    with jax.disable_jit(False):
        return _compiled(*operands, call=call)


def follows_preferences(op: Op, target: Target) -> bool:
    """A user's own call gives way only to forms that have been timed against it."""
    return target.gpu and isinstance(op, Conv)


def _replaces(op: Op, role: str, target: Target) -> bool:
    """Whether jaxconv's op is known to be better than the call of lax that was read as it."""
    if target.cpu and role.startswith("max_pool"):  # lax's gradients pass over NaN.
        return True
    return not choose(op, role, target, follows_preferences(op, target)).base


def _lower(platform: str, context: Any, *operands: Any, call: Call) -> Any:
    target = target_of(platform, context)
    if reading := call.read(context.avals_in):
        op = reading.op.replace(partitioned=target.partitioned)
        if _replaces(op, reading.role, target):
            function = functools.partial(reading.compute, functools.partial(run, op))
            return lower_for(target, function, context, *operands)
    return mlir.lower_fun(call.original, multiple_results=False)(context, *operands)


register_lowering(stand_in_p, _lower)
