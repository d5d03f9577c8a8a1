"""The part of `torch.nn.functional` that the example networks use, in JAX.

The networks take such a namespace as `F`, so the very same code runs on PyTorch for comparison.
"""

import functools
from types import SimpleNamespace

import jax
import jax.numpy as jnp

from jaxconv.compat.nn import functional

_WINDOWED = {
    "L": ["conv1d", "conv_transpose1d"],
    "HW": ["conv2d", "conv_transpose2d", "max_pool2d", "adaptive_avg_pool2d"],
}


def _batch_norm(x, mean, variance, weight, bias, training=False, *, channel_last):
    others = (0, 1, 2) if channel_last else (0, 2, 3)
    if training:
        mean = x.mean(others)
        variance = jnp.square(x).mean(others) - jnp.square(mean)
    scale = weight * jax.lax.rsqrt(variance + 1e-5)
    return x * jnp.expand_dims(scale, others) + jnp.expand_dims(bias - mean * scale, others)


def jax_functional(lowering=None, channel_last=False):
    return SimpleNamespace(
        **{
            name: functools.partial(
                getattr(functional, name),
                data_format=f"N{axes}C" if channel_last else f"NC{axes}",
                lowering=lowering,
            )
            for axes, names in _WINDOWED.items()
            for name in names
        },
        batch_norm=functools.partial(_batch_norm, channel_last=channel_last),
        linear=lambda x, weight, bias: (
            jnp.inner(x, weight) + jnp.expand_dims(bias, range(x.ndim - 1))
        ),
        relu=jax.nn.relu,
        relu6=jax.nn.relu6,
        leaky_relu=jax.nn.leaky_relu,
        tanh=jnp.tanh,
    )


JAX = jax_functional()
