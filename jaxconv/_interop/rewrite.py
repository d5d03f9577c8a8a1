"""Swaps lax's calls in a computation for stand-ins, or jaxconv's primitives for lax's.

One equation replaces one equation of the same type, so whatever holds a jaxpr (`jit`, loops,
`shard_map` and the rest) is kept as it is, with no rule of its own here.
"""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.core
import jax.numpy as jnp
from jax.extend import linear_util
from jax.extend.core import Jaxpr, JaxprEqn, Literal, jaxpr_as_fun, primitives
from jax.interpreters import ad, batching

from jaxconv._engine.inline import inline
from jaxconv._engine.primitive import window_p
from jaxconv._interop.stand_in import READERS, Call, stand_in_p

# Pallas compiles its kernels' jaxprs itself, and knows no stand-in.
_KERNELS = ("pallas_call", "core_map", "mpmd_map")

# JAX finds compiled code by a jaxpr's identity, so each is always rewritten to the same one.
# None marks one that stays as it is, which as a value would keep its own key alive.
_REWRITTEN: weakref.WeakKeyDictionary[Any, dict[str | None, Any]] = weakref.WeakKeyDictionary()


def rewritten[Result](thunk: Callable[[], Result], lowering: str | None) -> Result:
    """Trace `thunk`, and run its rewritten jaxpr. Results that were not traced pass untouched."""
    outline: list[Any] = []  # The results, with None for each tracer, so that none leaks.

    def traced() -> list[Any]:
        leaves, structure = jax.tree.flatten(thunk())
        outline[:] = structure, [None if isinstance(x, jax.core.Tracer) else x for x in leaves]
        return [x for x in leaves if isinstance(x, jax.core.Tracer)]

    values = map(_array, jaxpr_as_fun(_value(jax.make_jaxpr(traced)(), lowering))())
    structure, leaves = outline
    return structure.unflatten(next(values) if x is None else x for x in leaves)


def _array(value: Any) -> Any:
    """A jaxpr gives its constant results as they were written."""
    return value if isinstance(value, jax.Array) else jnp.asarray(value)


def _value(value: Any, lowering: str | None) -> Any:
    """Rewrite the jaxprs in a parameter. The same object comes back if nothing changes."""
    if isinstance(value, Jaxpr):
        known = _REWRITTEN.setdefault(value, {})
        if lowering not in known:
            known[lowering] = _jaxpr(value, lowering)
        return known[lowering] or value
    if isinstance(value, tuple):
        parts = [_value(part, lowering) for part in value]
        if _differ(parts, value):
            return getattr(value, "_make", tuple)(parts)
    return value


def _jaxpr(jaxpr: Jaxpr, lowering: str | None) -> Jaxpr | None:
    makers = {var: equation for equation in jaxpr.eqns for var in equation.outvars}
    equations = [_equation(equation, makers, lowering) for equation in jaxpr.eqns]
    return jaxpr.replace(eqns=equations) if _differ(equations, jaxpr.eqns) else None


def _differ(new: Any, old: Any) -> bool:
    return any(a is not b for a, b in zip(new, old))


def _equation(equation: JaxprEqn, makers: dict[Any, JaxprEqn], lowering: str | None) -> JaxprEqn:
    primitive = equation.primitive
    if lowering != "lax" and primitive in READERS:
        return _stand_in(equation, makers, lowering)
    if lowering == "lax" and primitive is window_p:
        return _inlined(equation)
    if lowering == "lax" and primitive is stand_in_p:
        call = equation.params["call"]
        operands = call.own(equation.invars)
        return equation.replace(primitive=call.primitive, params=call.params, invars=operands)
    if primitive.name in _KERNELS:
        return equation
    params = {name: _parameter(name, value, lowering) for name, value in equation.params.items()}
    changed = _differ(params.values(), equation.params.values())
    return equation.replace(params=params) if changed else equation


def _parameter(name: str, value: Any, lowering: str | None) -> Any:
    if name == "policy" and value is not None:
        return _seeing_lax(value)
    if not isinstance(value, linear_util.WrappedFun):
        return _value(value, lowering)

    # Custom derivative rules are traced only when they are needed, so they are rewritten then.
    def rule(*args: Any) -> Any:
        if name == "bwd":
            return rewritten(lambda: value.call_wrapped(*args), lowering)
        return _value(value.call_wrapped(*args), lowering)

    is_rule = name in ("jvp_jaxpr_fun", "fwd_jaxpr_thunk", "bwd")
    return linear_util.wrap_init(rule, debug_info=value.debug_info) if is_rule else value


def _seeing_lax(policy: Callable[..., Any]) -> Callable[..., Any]:
    """A checkpoint policy that treats each stand-in as the call that it replaced."""

    def seeing(primitive: Any, *types: Any, **params: Any) -> Any:
        if primitive is not stand_in_p:
            return policy(primitive, *types, **params)
        call = params["call"]
        return policy(call.primitive, *call.own(types), **call.params)

    return seeing


def _stand_in(equation: JaxprEqn, makers: dict[Any, JaxprEqn], lowering: str | None) -> JaxprEqn:
    source = _source(equation, makers)
    items = tuple(source.params.items()) if source else None
    call = Call(equation.primitive, tuple(equation.params.items()), items, lowering)
    operands = [*equation.invars, *(source.invars[:1] if source else ())]
    if call.read([x.aval for x in operands]) is None:
        return equation
    return equation.replace(primitive=stand_in_p, params={"call": call}, invars=operands)


def _source(equation: JaxprEqn, makers: dict[Any, JaxprEqn]) -> JaxprEqn | None:
    """The step that reversed a convolution's kernel, or padded a window sum's input with zeros."""

    def maker(x: Any) -> JaxprEqn | None:
        return None if isinstance(x, Literal) else makers.get(x)

    def is_zero(x: Any) -> bool:
        if (step := maker(x)) and step.primitive.name in ("pvary", "broadcast_in_dim", "reshard"):
            return is_zero(step.invars[0])
        return isinstance(x, Literal) and bool(x.val == 0)

    if not (step := maker(equation.invars[-1])):
        return None
    if equation.primitive is primitives.conv_general_dilated_p:
        return step if step.primitive is primitives.rev_p else None
    pads = (
        equation.primitive is primitives.reduce_window_sum_p and step.primitive is primitives.pad_p
    )
    return step if pads and is_zero(step.invars[1]) else None


def _inlined(equation: JaxprEqn) -> JaxprEqn:
    op, role = equation.params["op"].replace(lowering="lax"), equation.params["role"]
    calls: list[JaxprEqn] = []

    def trace() -> None:
        types = [x.aval for x in equation.invars]
        calls.extend(jax.make_jaxpr(functools.partial(inline, op, role))(*types).eqns)

    with equation.ctx.manager, jax.disable_jit(False):
        _in_manual_axes(trace)
    (call,) = calls
    return equation.replace(primitive=call.primitive, params=call.params)


def _in_manual_axes(trace: Callable[[], None]) -> None:
    """Only inside a `shard_map` does JAX follow which mesh axes a value varies over."""
    mesh = jax.sharding.get_abstract_mesh()
    if not mesh.manual_axes:
        return trace()
    outer = mesh.update_axis_types(dict.fromkeys(mesh.manual_axes, jax.sharding.AxisType.Auto))
    with jax.sharding.use_abstract_mesh(outer):
        names = set(mesh.manual_axes)
        jax.eval_shape(jax.shard_map(trace, in_specs=(), out_specs=None, axis_names=names))


# A stand-in is transformed by lax's own rule, and the calls that this makes get stand-ins in turn.
# So `grad(accelerate(f))` is the same computation as `accelerate(grad(f))`.


def _by_rule(rules: Any, call: Call, *arguments: Any) -> Any:
    return rewritten(lambda: rules[call.primitive](*arguments, **call.params), call.lowering)


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, call: Call) -> Any:
    return _by_rule(ad.primitive_jvps, call, call.own(primals), call.own(tangents))


def _transpose(cotangent: Any, *operands: Any, call: Call) -> list[Any]:
    results = _by_rule(ad.primitive_transposes, call, cotangent, *call.own(operands))
    return [*results, None] if call.source else results


def _batch(mapping: Any, operands: Sequence[Any], axes: Sequence[Any], *, call: Call) -> Any:
    if all(axis is None for axis in axes):
        return stand_in_p.bind(*operands, call=call), None
    rules = batching.fancy_primitive_batchers
    return _by_rule(rules, call, mapping, call.own(operands), call.own(axes))


ad.primitive_jvps[stand_in_p] = _jvp
ad.primitive_transposes[stand_in_p] = _transpose
batching.fancy_primitive_batchers[stand_in_p] = _batch
