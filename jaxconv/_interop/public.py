"""The public names for code that was not written with jaxconv."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.typing import DTypeLike

from jaxconv._engine.choose import check_name
from jaxconv._engine.primitive import window_p
from jaxconv._errors import ArgumentError, BadTypeError
from jaxconv._interop.nnx import call_through
from jaxconv._interop.rewrite import rewritten
from jaxconv._interop.stand_in import stand_in_p
from jaxconv._ops.conv.op import Conv


def accelerate[**Arguments, Result](
    f: Callable[Arguments, Result], *, lowering: str | None = None
) -> Callable[Arguments, Result]:
    """Run the convolutions and pools of any JAX function as jaxconv ops.

    This reaches inside `jit`, control flow, `checkpoint`, custom derivatives and `shard_map`, and
    may go inside or outside `grad`. What jaxconv cannot express, or would not run faster on the
    platform, stays as it is. Each call traces `f` again, so put `jit` outside.

    Args:
        f: A function that JAX can trace, with any arguments. It may update the variables of Flax
            NNX objects among them.
        lowering: None chooses. "lax" goes the other way, and leaves only JAX's own primitives, for
            tools that read a jaxpr. Any other name is used for the calls of lax that it suits.

    Returns:
        A function with the signature, results and gradients of `f`.

    Examples:
        >>> @jax.jit
        ... @jaxconv.accelerate
        ... def smooth(x):
        ...     return jnp.convolve(x, jnp.ones(2), "valid")
        >>> smooth(jnp.arange(4.0))
        Array([1., 3., 5.], dtype=float32)
    """
    try:
        if not callable(f):
            raise BadTypeError("f", repr(f), "be callable")
        check_name(lowering)
    except ArgumentError as error:
        error.caller = "jaxconv.accelerate"
        raise

    @functools.wraps(f, updated=())  # The attributes of a model are not the function's.
    def accelerated(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return call_through(functools.partial(rewritten, lowering=lowering), f, args, kwargs)

    return accelerated


def conv_general_dilated(
    lhs: jax.Array,
    rhs: jax.Array,
    window_strides: Sequence[int],
    padding: str | Sequence[tuple[int, int]],
    lhs_dilation: Sequence[int] | None = None,
    rhs_dilation: Sequence[int] | None = None,
    dimension_numbers: jax.lax.ConvGeneralDilatedDimensionNumbers = None,
    feature_group_count: int = 1,
    batch_group_count: int = 1,
    precision: jax.lax.PrecisionLike = None,
    preferred_element_type: DTypeLike | None = None,
    out_sharding: jax.NamedSharding | jax.P | None = None,
) -> jax.Array:
    """`jax.lax.conv_general_dilated`, with its results and errors, run as a jaxconv op.

    It fits the `conv_general_dilated=` argument of Flax's layers.

    Args:
        lhs: The input, with n spatial axes.
        rhs: The kernel, of the same rank and dtype.
        window_strides: The step between windows, for each spatial axis.
        padding: "SAME", "SAME_LOWER", "VALID", or a (before, after) pair for each spatial axis.
            Negative amounts crop.
        lhs_dilation: The step between the input's cells, which makes a transposed convolution.
        rhs_dilation: The step between the kernel's taps.
        dimension_numbers: The layouts of the input, kernel and result, such as
            `("NHWC", "HWIO", "NHWC")`. By default the channels come before the spatial axes.
        feature_group_count: The number of independent groups of channels.
        batch_group_count: The number of groups of samples, each with its own filters.
        precision: As in `jax.lax`. None follows `jax.default_matmul_precision`.
        preferred_element_type: The dtype of the sums and the result.
        out_sharding: The result's sharding, on a mesh with explicit axes.

    Returns:
        The convolution, laid out as `dimension_numbers` says.

    Examples:
        >>> x, kernel = jnp.ones((1, 8, 8, 3)), jnp.ones((3, 3, 3, 16))
        >>> layouts = "NHWC", "HWIO", "NHWC"
        >>> jaxconv.conv_general_dilated(x, kernel, (2, 2), "SAME", dimension_numbers=layouts).shape
        (1, 4, 4, 16)
    """
    convolve = functools.partial(
        jax.lax.conv_general_dilated,
        lhs,
        rhs,
        window_strides,
        padding,
        lhs_dilation=lhs_dilation,
        rhs_dilation=rhs_dilation,
        dimension_numbers=dimension_numbers,
        feature_group_count=feature_group_count,
        batch_group_count=batch_group_count,
        precision=precision,
        preferred_element_type=preferred_element_type,
        out_sharding=out_sharding,
    )
    return rewritten(convolve, None)


def convolutions_saveable(primitive: Any, *types: Any, **params: Any) -> bool:
    """A `jax.checkpoint` policy that saves what `dots_saveable` saves, and jaxconv's convolutions.

    JAX's `dots_saveable` does not know jaxconv's convolutions, and silently recomputes them.

    Args:
        primitive: The primitive of the equation that `jax.checkpoint` asks about.
        types: The types of its operands.
        params: Its parameters.

    Returns:
        Whether the equation's result may be saved for the backward pass.

    Examples:
        >>> def block(x, weight):
        ...     return jnp.sin(jaxconv.conv1d(x, weight)).sum()
        >>> block = jax.checkpoint(block, policy=jaxconv.convolutions_saveable)
        >>> jax.grad(block)(jnp.ones((1, 2, 8)), jnp.ones((4, 2, 3))).shape
        (1, 2, 8)
    """
    if primitive is window_p:
        return isinstance(params["op"], Conv)
    if primitive is stand_in_p:
        primitive, params = params["call"].primitive, params["call"].params
    return jax.checkpoint_policies.dots_saveable(primitive, *types, **params)
