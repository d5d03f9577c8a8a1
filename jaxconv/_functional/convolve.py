"""The steps that forward and transposed convolutions share."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._errors import BadTypeError, BadValueError
from jaxconv._functional.compact import apply_compactly
from jaxconv._functional.operands import Dims, array, inexact
from jaxconv._geometry import Axis, Edge
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.finish import FINISHES, is_plain
from jaxconv._ops.op import accumulator

Activation = Callable[[jax.Array], jax.Array] | None
Precision = jax.lax.PrecisionLike
DType = jax.typing.DTypeLike | None

_KINDS = jnp.bool, jnp.unsignedinteger, jnp.signedinteger, jnp.floating, jnp.complexfloating


class Numerics(NamedTuple):
    """How the caller wants the sums made."""

    precision: Precision
    preferred_element_type: DType
    lowering: str | None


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


def checked_element_type(value: Any) -> np.dtype:
    try:
        dtype = np.dtype(value)
    except (TypeError, ValueError):
        dtype = None
    if dtype is None or not jnp.issubdtype(dtype, jnp.number):
        raise BadValueError("preferred_element_type", repr(value), "be None or a numeric dtype")
    return dtype


def _dtypes(preferred: DType, *operands: jax.Array) -> tuple[np.dtype, np.dtype]:
    """Of the op, and of the result. As in lax, the result's may not be narrower than a factor's."""
    if preferred is None:
        promoted = inexact(jnp.result_type(*operands))
        return promoted, promoted
    result = np.dtype(jax.dtypes.canonicalize_dtype(checked_element_type(preferred)))
    factors = {x.dtype for x in operands[:2]}

    def kind(dtype: np.dtype) -> int:
        return next(i for i, each in enumerate(_KINDS) if jnp.issubdtype(dtype, each))

    narrower = max(map(jax.dtypes.itemsize_bits, factors)) > jax.dtypes.itemsize_bits(result)
    if narrower or any(kind(x.dtype) > kind(result) for x in operands):
        expected = "hold the operands' dtypes, " + ", ".join(str(x.dtype) for x in operands)
        raise BadValueError("preferred_element_type", result, expected)
    if jnp.issubdtype(result, jnp.integer):  # Sums wrap round, so the low bits stay right.
        return result if result.itemsize >= 4 else np.dtype(np.int32), result
    return result if factors == {result} else accumulator(result), result


def check_activation(activation: Activation) -> None:
    if activation is not None and not callable(activation):
        raise BadTypeError("activation", repr(activation), "be a callable such as jax.nn.relu")


def activated[**P](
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
    modes: tuple[str, ...],
    groups: int,
    x: Any,
    weight: jax.Array,
    bias: Any,
    numerics: Numerics,
    activation: Activation,
) -> jax.Array:
    """Promote the operands, run `role`, add the bias and apply a plain activation."""
    x = dims.enter(x)
    operands = [x, weight] if bias is None else [x, weight, array("bias", bias)]
    dtype, result = _dtypes(numerics.preferred_element_type, *operands)
    op = Conv(
        batch=dims.batch,
        channels=weight.shape[1] * groups,
        filters=weight.shape[0],
        groups=groups,
        axes=axes,
        channel_last=dims.channel_last,
        edges=tuple(map(Edge.of, modes, axes)),
        dtype=dtype,
        precision=checked_precision(numerics.precision),
        lowering=numerics.lowering,
    )
    outputs = op.shape(op.roles[role].gives)[op.channel_axis]
    if bias is not None and bias.shape != (outputs,):
        raise BadValueError("bias", f"shape {bias.shape}", f"have shape ({outputs},)")

    x, weight, wide = x.astype(op.dtype), weight.astype(op.dtype), accumulator(op.dtype)
    if result == jnp.float32 and op.lowering != "lax" and (bias is not None or activation):
        bias = jnp.zeros(outputs, wide) if bias is None else bias.astype(wide)
        finished = op.replace(finish=FINISHES[activation])
        return dims.leave(apply_compactly(finished, role, x, weight, bias))
    y = apply_compactly(op, role, x, weight)
    if bias is not None:  # Widened, so that the bias's gradient is summed in float32.
        y = y.astype(wide) + op.per_channel(jnp.asarray(bias).astype(wide))
    y = y.astype(result)
    return dims.leave(activation(y) if activation else y)
