"""The part of `torch.nn.functional` that the example networks use, in JAX.

The networks take such a namespace as `F`, so the very same code runs on PyTorch for comparison.
"""

import functools
from types import SimpleNamespace

import jax
import jax.numpy as jnp

from jaxconv.compat.nn import functional

_WINDOWED = ("conv1d", "conv2d", "conv_transpose1d", "max_pool2d", "adaptive_avg_pool2d")


def _batch_norm(x, mean, variance, weight, bias):
    scale = weight * jax.lax.rsqrt(variance + 1e-5)
    return x * scale[:, None, None] + (bias - mean * scale)[:, None, None]


def jax_functional(lowering=None):
    return SimpleNamespace(
        **{
            name: functools.partial(getattr(functional, name), lowering=lowering)
            for name in _WINDOWED
        },
        batch_norm=_batch_norm,
        linear=lambda x, weight, bias: x @ weight.T + bias,
        relu=jax.nn.relu,
        relu6=jax.nn.relu6,
        leaky_relu=jax.nn.leaky_relu,
        tanh=jnp.tanh,
    )


JAX = jax_functional()
