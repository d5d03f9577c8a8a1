"""The one JAX primitive behind every op, and its rules for JAX's transforms.

Transforms only turn one role into another, or one op into a larger one. The algorithm is picked
last, when the target platform is known, so each gradient gets its own and none is differentiated.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.core
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import AbstractMesh, PartitionSpec

from jaxconv._engine.choose import check_forced
from jaxconv._engine.inline import inline
from jaxconv._engine.run import run
from jaxconv._ops.finish import apart
from jaxconv._ops.op import Op
from jaxconv._ops.target import Target, targeting

window_p = Primitive("jaxconv")


def apply(op: Op, role: str, *operands: jax.Array) -> jax.Array:
    """Compute one role of an op. Raises if the op names a lowering that does not suit it."""
    check_forced(op.given(operands), role)
    if op.lowering == "lax":
        return inline(op.given(operands), role, *_varying_alike(operands))
    return _bind(op, role, *operands)


def _bind(op: Op, role: str, *operands: jax.Array) -> jax.Array:
    return window_p.bind(*_varying_alike(operands), op=op.given(operands), role=role)


def _varying_alike(operands: Sequence[jax.Array]) -> list[jax.Array]:
    # Under shard_map, operands must vary over the same mesh axes. The cast's transpose is the sum
    # over devices that a replicated weight's gradient needs.
    varying = [jax.typeof(x).manual_axis_type.varying for x in operands]
    missing = [tuple(frozenset().union(*varying) - axes) for axes in varying]
    return [jax.lax.pcast(x, m, to="varying") if m else x for x, m in zip(operands, missing)]


@functools.partial(jax.jit, static_argnames=("op", "role"))
def _compiled(*operands: jax.Array, op: Op, role: str) -> jax.Array:
    return window_p.bind(*operands, op=op, role=role)


@window_p.def_impl
def _run_eagerly(*operands: jax.Array, op: Op, role: str) -> jax.Array:
    with jax.disable_jit(False):
        return _compiled(*operands, op=op, role=role)


@window_p.def_abstract_eval
def _result_type(first: Any, *_: Any, op: Op, role: str) -> Any:
    # Explicit mesh axes never get here: `dispatch` makes them automatic around each call.
    slot = op.roles[role].gives
    sharding = first.sharding.update(spec=PartitionSpec())
    shape, dtype = op.shape(slot), op.slot_dtype(slot)
    return first.update(shape=shape, dtype=dtype, weak_type=False, sharding=sharding)


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, op: Op, role: str) -> tuple[Any, Any]:
    result = _bind(op, role, *primals)
    if role == "max_pool_winner":
        return result, ad.Zero(jax.typeof(result).to_tangent_aval())
    if role == "max_pool":
        (x, y), bounds = jax.lax.stop_gradient((primals[0], result)), primals[1:]
        winner = _bind(op, "max_pool_winner", x, y, *bounds)
        return result, _bind(op, "max_pool_jvp", tangents[0], winner, x, *bounds)
    if "winner" in op.roles[role].takes:  # The other operands only say where the first one goes.
        if isinstance(tangents[0], ad.Zero):
            return result, ad.Zero(jax.typeof(result).to_tangent_aval())
        tangents = tangents[:1]
    linear, own = op.replace(finish=None), primals[:-1] if op.finish else primals
    terms = [
        _bind(linear, role, *own[:i], tangent, *own[i + 1 :])
        if i < len(own)
        else jnp.broadcast_to(op.per_channel(tangent), result.shape)
        for i, tangent in enumerate(tangents)
        if not isinstance(tangent, ad.Zero)
    ]
    tangent = functools.reduce(jnp.add, terms)
    if op.finish and op.clips:
        tangent = jnp.where(op.finish.passes(result), tangent, 0)
    return result, tangent


def _transpose(cotangent: Any, *operands: Any, op: Op, role: str) -> list[Any]:
    takes, gives, linear, _ = op.roles[role]
    if not linear or op.clips:
        raise TypeError("A maximum is not linear, so it has no transpose; use jax.vjp.")
    known = dict(zip(takes, operands)) | {gives: cotangent}
    bounds = () if op.finish else operands[len(takes) :]

    def gradient(i: int) -> jax.Array:
        if i == len(takes):  # The bias.
            return cotangent.sum([0, *op.spatial])
        other = op.gradient(role, takes[i])
        arguments = [known[slot] for slot in op.roles[other].takes]
        return _bind(op.replace(finish=None), other, *arguments, *bounds)

    wanted = [ad.is_undefined_primal(x) and not isinstance(cotangent, ad.Zero) for x in operands]
    return [gradient(i) if is_wanted else None for i, is_wanted in enumerate(wanted)]


def _batch(
    mapping: Any, operands: Sequence[Any], axes: Sequence[Any], *, op: Op, role: str
) -> tuple[Any, int | None]:
    mapped = [axis is not None for axis in axes]
    if not any(mapped):
        return _bind(op, role, *operands), None
    if op.finish and any(mapped[1:]):
        return jax.vmap(functools.partial(apart, _bind, op, role), tuple(axes))(*operands), 0
    operands = [x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(operands, axes)]
    if not op.absorbs(role, mapped, mapping.size):

        def one(parts: Sequence[Any]) -> jax.Array:
            return _bind(op, role, *(x if p is None else p for x, p in zip(operands, parts)))

        return jax.lax.map(one, [x if m else None for x, m in zip(operands, mapped)]), 0
    larger, operands = op.absorb(role, operands, mapped, mapping.size)
    return op.release(role, _bind(larger, role, *operands), mapped, mapping.size), 0


def _lower(platform: str, context: Any, *operands: Any, op: Op, role: str) -> Any:
    target = target_of(platform, context)
    function = functools.partial(run, op.replace(partitioned=target.partitioned), role)
    return lower_for(target, function, context, *operands)


def target_of(platform: str, context: Any) -> Target:
    devices = context.module_context.axis_context
    if isinstance(devices, mlir.SPMDAxisContext):  # Inside shard_map.
        partitioned = devices.manual_axes != frozenset(devices.mesh.axis_names)
    else:
        partitioned = devices.num_devices > 1
    return Target(platform, context.module_context.lowering_parameters.for_export, partitioned)


def lower_for(target: Target, function: Callable[..., Any], context: Any, *operands: Any) -> Any:
    # Lowerings see plain arrays, so none of them needs to know about meshes or promotion rules.
    def plain(types: Sequence[Any]) -> list[Any]:
        return [jax.core.ShapedArray(t.shape, t.dtype) for t in types]

    with (
        jax.sharding.use_abstract_mesh(AbstractMesh((), ())),
        jax.disable_jit(False),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        targeting(target),
    ):
        bare = context.replace(avals_in=plain(context.avals_in), avals_out=plain(context.avals_out))
        return mlir.lower_fun(function, multiple_results=False)(bare, *operands)


def register_lowering(primitive: Primitive, lower: Callable[..., Any]) -> None:
    """Tell `lower` its platform. Every accelerator but a TPU is taken to be a GPU."""
    mlir.register_lowering(primitive, functools.partial(lower, "gpu"))
    for platform in ("cpu", "tpu"):
        mlir.register_lowering(primitive, functools.partial(lower, platform), platform=platform)


ad.primitive_jvps[window_p] = _jvp
ad.primitive_transposes[window_p] = _transpose
batching.fancy_primitive_batchers[window_p] = _batch
register_lowering(window_p, _lower)
