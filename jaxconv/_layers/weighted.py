"""What the convolution layers of both namespaces share: checks, weights and their loading."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv import _arguments as parse
from jaxconv._arguments import Array
from jaxconv._errors import BadValueError
from jaxconv._functional.convolve import check_activation, checked_precision
from jaxconv._layers.base import Layer

# An initial value, or an initialiser in the style of `jax.nn.initializers`.
Attr = Array | Callable[..., Array] | None

_ONLY_FOR_WEIGHTS = ("bias", "weight_attr", "bias_attr", "dtype", "key")


def uniform(bound: float) -> Callable[..., jax.Array]:
    return lambda key, shape, dtype: jax.random.uniform(key, shape, dtype, -bound, bound)


class WeightedLayer(Layer):
    _transposed: ClassVar[bool] = False

    weight: Any
    bias: Any

    def _configure_conv(self, arguments: dict[str, Any]) -> tuple[int, ...]:
        """Check and keep the arguments. Returns the weight's shape."""
        channel_last = self._configure(arguments, without=_ONLY_FOR_WEIGHTS)
        sizes = self.kernel_size, self.stride, self.padding, self.dilation
        window = parse.conv_window(*sizes, self._rank, channel_last, self._transposed)
        if self._transposed:
            parse.output_padding(self.output_padding, window)
        else:
            parse.padding_mode(self.padding_mode, window.padding)
        check_activation(self.activation)
        checked_precision(self.precision)
        groups, channels = parse.count("groups", self.groups), []
        for name in ("in_channels", "out_channels"):
            channels.append(parse.count(name, self._config[name]))
            parse.channels_per_group(name, channels[-1], groups)
        first, second = channels if self._transposed else channels[::-1]
        return (first, second // groups, *window.kernel)

    def _initialise(
        self, shape: tuple[int, ...], weight: Any, bias: Any, dtype: Any, key: Array | None
    ) -> None:
        """Make the weight and bias, each from an array or an initialiser. No bias if False."""

        def make(name: str, attr: Any, shape: tuple[int, ...], index: int) -> jax.Array:
            if callable(attr):
                subkey = jax.random.fold_in(parse.key(key), index)
                attr = attr(subkey, shape, jnp.result_type(float) if dtype is None else dtype)
            if np.shape(attr) != shape:
                expected = f"be an initialiser, or an array of shape {shape}"
                raise BadValueError(name, f"shape {np.shape(attr)}", expected)
            return jnp.asarray(attr, dtype)

        self.weight = make("weight_attr", weight, shape, 0)
        self.bias = None if bias is False else make("bias_attr", bias, (self.out_channels,), 1)

    def _in_jax_layout(self, initialiser: Callable[..., Any]) -> Callable[..., jax.Array]:
        """JAX's initialisers read the fans off a [*kernel, in, out] shape; ours is another."""

        def initialise(key: Array, shape: tuple[int, ...], dtype: Any) -> jax.Array:
            groups, kernel = self.groups, shape[2:]
            inputs, outputs = self.in_channels // groups, self.out_channels
            drawn = jnp.reshape(
                initialiser(key, (*kernel, inputs, outputs), dtype),
                (math.prod(kernel), inputs, groups, outputs // groups),
            )
            return drawn.transpose((2, 1, 3, 0) if self._transposed else (2, 3, 1, 0)).reshape(
                shape
            )

        return initialise

    def _convolve(self, x: Array, output_size: Any = None) -> jax.Array:
        options = self._config.copy()
        del options["in_channels"], options["out_channels"], options["kernel_size"]
        if output_size is not None:
            options.update(output_size=output_size, output_padding=0)
        # Flax wraps arrays in variables, which `asarray` opens.
        operands = [a if _is_plain(a) else jnp.asarray(a) for a in (self.weight, self.bias)]
        return type(self)._function(x, *operands, **options)

    def __setattr__(self, name: str, value: Any) -> None:
        # A weight in another framework's layout would often run, and give other numbers.
        if name in ("weight", "bias") and value is not None:
            wanted = np.shape(vars(self).get(name, 0))
            if wanted and np.shape(value) != wanted:
                got = np.shape(value)
                raise ValueError(
                    f"{type(self).__name__}.{name} must have shape {wanted}; got {got}"
                )
            value = jnp.asarray(value) if isinstance(value, np.ndarray) else value
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return super().__repr__()[:-1] + (", bias=False)" if self.bias is None else ")")


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, jax.Array)
