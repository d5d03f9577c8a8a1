"""What the convolution layers of both namespaces share: their fields, weights and call."""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, PaddingMode, Size, Window
from jaxconv._errors import BadValueError
from jaxconv._functional.conv import conv1d, conv2d, conv3d
from jaxconv._functional.conv_transpose import conv1d_transpose, conv2d_transpose, conv3d_transpose
from jaxconv._functional.convolve import (
    Activation,
    DType,
    Precision,
    check_activation,
    checked_element_type,
    checked_precision,
)
from jaxconv._layers.activation import comparable, pickled, unpickled
from jaxconv._layers.base import Layer, static_fields
from jaxconv._layers.loading import as_array, drop_captures, is_variable, note_capture

# An initial value, or an initialiser in the style of `jax.nn.initializers`.
Attr = Array | Callable[..., Array] | None


def uniform(bound: float) -> Callable[..., jax.Array]:
    return lambda key, shape, dtype: jax.random.uniform(key, shape, dtype, -bound, bound)


@static_fields
class _ConvFields[S: Size](Layer):
    """`S` is how sizes read back: as they were given, or in compat as tuples."""

    in_channels: int
    out_channels: int
    kernel_size: S
    stride: S
    padding: Padding
    dilation: S
    groups: int
    data_format: str | None
    activation: Activation
    precision: Precision
    lowering: str | None
    output_padding: S | int = 0
    padding_mode: PaddingMode = "zeros"
    preferred_element_type: DType = None


class WeightedLayer[S: Size](_ConvFields[S]):
    _transposed: ClassVar[bool] = False

    # Arrays, but any array-like may be assigned, and transforms put anything here.
    weight: Any
    bias: Any

    def _check(self) -> None:
        window = self._window
        if self._transposed:
            parse.output_padding(self.output_padding, window)
        parse.padding_modes(self.padding_mode, window, self._transposed)
        if self.preferred_element_type is not None:
            # By name, since NumPy's float64 equals None.
            name = checked_element_type(self.preferred_element_type).name
            self._settle(preferred_element_type=name)
        check_activation(self.activation)
        checked_precision(self.precision)
        groups = parse.count("groups", self.groups)
        for name in ("in_channels", "out_channels"):
            parse.channels_per_group(name, parse.count(name, getattr(self, name)), groups)
        self._settle(activation=comparable(self.activation))

    @property
    def _padding(self) -> Padding:
        """`padding`, as the native functions spell it."""
        return self.padding

    @property
    def _window(self) -> Window:
        sizes = self.kernel_size, self.stride, self._padding, self.dilation
        return parse.conv_window(*sizes, self._rank, self._channel_last, self._transposed)

    @property
    def _weight_shape(self) -> tuple[int, ...]:
        channels = self.out_channels, self.in_channels
        first, second = channels[::-1] if self._transposed else channels
        return (first, second // self.groups, *self._window.kernel)

    def _initialise(self, weight: Any, bias: Any, dtype: Any, key: Array | None) -> None:
        """Make the weight and bias, each from an array or an initialiser. No bias if False."""

        def make(name: str, attr: Any, shape: tuple[int, ...], index: int) -> jax.Array:
            if callable(attr):
                subkey = jax.random.fold_in(parse.key(key), index)
                attr = attr(subkey, shape, jnp.result_type(float) if dtype is None else dtype)
            if (got := tuple(np.shape(attr))) != shape:
                expected = f"be an initialiser, or an array of shape {shape}"
                raise BadValueError(name, f"shape {got}", expected)
            return jnp.asarray(as_array(attr), dtype)

        self.weight = make("weight_attr", weight, self._weight_shape, 0)
        self.bias = None if bias is False else make("bias_attr", bias, (self.out_channels,), 1)

    def _arguments(self) -> tuple[tuple[Any, Any], dict[str, Any]]:
        """What follows the input in a call of its function: the operands, and the keywords."""
        options = {
            "stride": self.stride,
            "padding": self._padding,
            "dilation": self.dilation,
            "groups": self.groups,
            "data_format": self._format,
            "padding_mode": self.padding_mode,
            "activation": self.activation,
            "precision": self.precision,
            "preferred_element_type": self.preferred_element_type,
            "lowering": self.lowering,
        }
        options |= {"output_padding": self.output_padding} if self._transposed else {}
        return (_opened(self.weight), _opened(self.bias)), options

    def _convolve(self, x: Array, output_size: Size | None = None) -> jax.Array:
        operands, options = self._arguments()
        if output_size is not None:
            options |= {"output_size": output_size, "output_padding": 0}
        forward = conv1d, conv2d, conv3d
        transposed = conv1d_transpose, conv2d_transpose, conv3d_transpose
        y = (transposed if self._transposed else forward)[self._rank - 1](x, *operands, **options)
        note_capture(self, y)
        return y

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("weight", "bias") and name in vars(self):
            value = self._loaded(name, value)
        super().__setattr__(name, value)
        drop_captures(self)

    def _loaded(self, name: str, value: Any) -> Any:
        """What to hold once `value` is assigned to the weight or the bias."""
        held, shape = getattr(self, name), self._weight_shape
        if self.weight is not None:
            shape = getattr(self.weight, "shape", ())
        # A layer may also be a tree of labels or masks, as Optax and Equinox take.
        if not shape or (name == "bias" and value is None):
            return value
        if name == "bias":  # Leading axes belong to an ensemble.
            shape = (*shape[: -self._rank - 2], self.out_channels)
        # A weight in another framework's layout would often run, and give other numbers.
        if (got := tuple(np.shape(value))) != shape:
            came = "None" if value is None else got
            raise ValueError(f"{type(self).__name__}.{name} must have shape {shape}; got {came}")
        if is_variable(value):
            return value
        if is_variable(held):
            held.set_value(as_array(value))
            return held
        if held is None and is_variable(self.weight):  # A new bias trains if the weight does.
            box: Any = type(self.weight)
            return box(as_array(value))
        return as_array(value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"activation": pickled(self.activation)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._settle(activation=unpickled(self.activation))

    def __repr__(self) -> str:
        return super().__repr__()[:-1] + (", bias=False)" if self.bias is None else ")")


def _opened(leaf: Any) -> Any:
    """Flax wraps arrays in variables, which `asarray` opens."""
    return leaf if leaf is None or isinstance(leaf, jax.Array) else jnp.asarray(leaf)
