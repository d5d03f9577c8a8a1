"""The steps that forward and transposed convolutions share."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, cast

import jax
import jax.numpy as jnp

from jaxconv._errors import BadTypeError, BadValueError
from jaxconv._functional.compact import apply_compactly
from jaxconv._functional.operands import Dims, array, inexact
from jaxconv._geometry import Axis
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.finish import FINISHES, is_plain
from jaxconv._ops.op import accumulator

P = ParamSpec("P")
Activation = Callable[[jax.Array], jax.Array] | None
Precision = jax.lax.PrecisionLike


def checked_weight(weight: Any, rank: int) -> jax.Array:
    weight = array("weight", weight)
    if weight.ndim != rank + 2 or 0 in weight.shape:
        raise BadValueError("weight", f"shape {weight.shape}", f"have {rank + 2} axes, none empty")
    return weight


def checked_precision(precision: Any) -> tuple[jax.lax.Precision, ...]:
    """The precision of each operand. It is fixed now, so that gradients get the same."""
    if precision is None:
        precision = getattr(jax.config, "jax_default_matmul_precision") or "default"  # noqa: B009
    # lax's convolution accepts a matrix product's algorithm, and then runs at default precision.
    algorithms = jax.lax.DotAlgorithm | jax.lax.DotAlgorithmPreset
    if (
        isinstance(precision, algorithms)
        or str(precision) in jax.lax.DotAlgorithmPreset.__members__
    ):
        precision = "default"
    try:
        first, second = precision if isinstance(precision, list | tuple) else (precision, precision)
        return jax.lax.Precision(first), jax.lax.Precision(second)
    except (TypeError, ValueError):
        expected = "be 'default', 'high', 'highest', a lax.Precision, or a pair of them"
        raise BadValueError("precision", repr(precision), expected) from None


def check_activation(activation: Activation) -> None:
    if activation is not None and not callable(activation):
        raise BadTypeError("activation", repr(activation), "be a callable such as jax.nn.relu")


def activated(
    convolution: Callable[P, jax.Array], activation: Activation
) -> Callable[P, jax.Array]:
    """Add `activation`. Only a plain one goes inside, so that a fresh lambda compiles nothing."""
    check_activation(activation)
    if activation is None:
        return convolution
    if is_plain(activation):
        return cast(Any, functools.partial(cast(Any, convolution), activation=activation))
    return lambda *operands, **options: activation(convolution(*operands, **options))


def convolve(
    role: str,
    dims: Dims,
    axes: tuple[Axis, ...],
    groups: int,
    x: jax.Array,
    weight: jax.Array,
    bias: Any,
    precision: Precision,
    lowering: str | None,
    activation: Activation,
) -> jax.Array:
    """Promote the operands, run `role`, add the bias and apply a plain activation."""
    operands = [x, weight] if bias is None else [x, weight, array("bias", bias)]
    promoted = jnp.result_type(*operands)
    precisions = checked_precision(precision)
    op = Conv(
        batch=dims.batch,
        channels=weight.shape[1] * groups,
        filters=weight.shape[0],
        groups=groups,
        axes=axes,
        channel_last=dims.channel_last,
        dtype=inexact(promoted),
        precision=precisions,
        lowering=lowering,
    )
    outputs = op.shape(op.roles[role].gives)[op.channel_axis]
    if bias is not None and bias.shape != (outputs,):
        raise BadValueError("bias", f"shape {bias.shape}", f"have shape ({outputs},)")

    x, weight, wide = x.astype(op.dtype), weight.astype(op.dtype), accumulator(op.dtype)
    if op.dtype == jnp.float32 and lowering != "lax" and (bias is not None or activation):
        bias = jnp.zeros(outputs, wide) if bias is None else bias.astype(wide)
        finished = op.replace(finish=FINISHES[activation])
        return dims.leave(apply_compactly(finished, role, x, weight, bias))
    y = apply_compactly(op, role, x, weight)
    if bias is not None:  # Widened, so that the bias's gradient is summed in float32.
        y = (y.astype(wide) + op.per_channel(jnp.asarray(bias).astype(wide))).astype(op.dtype)
    return dims.leave(activation(y) if activation else y)
