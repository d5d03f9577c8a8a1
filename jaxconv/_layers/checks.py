"""Layers without weights, by what their constructors can check before any input is known."""

from typing import Any

from jaxconv import _arguments as parse
from jaxconv._layers.base import Layer


class WindowLayer(Layer):
    """A regular pool, or an unpool."""

    def _configure_pool(self, arguments: dict[str, Any]) -> None:
        channel_last = self._configure(arguments)
        sizes = (
            self.kernel_size,
            self.stride,
            arguments.get("padding", 0),
            arguments.get("dilation", 1),
        )
        parse.pool_window(*sizes, self._rank, channel_last)
        if "norm_type" in arguments:
            parse.norm_type(self.norm_type)
        if arguments.get("divisor_override") is not None:
            parse.divisor(self.divisor_override)


class SizedLayer(Layer):
    """An adaptive or fractional pool."""

    def _configure_pool(self, arguments: dict[str, Any]) -> None:
        self._configure(arguments)
        if "output_ratio" in arguments:
            parse.exactly_one(output_size=self.output_size, output_ratio=self.output_ratio)
        if arguments.get("output_ratio") is None:
            parse.output_sizes(self.output_size, [1] * self._rank)
        else:
            parse.ratios(self.output_ratio, self._rank)
        if arguments.get("kernel_size") is not None:
            parse.sizes("kernel_size", self.kernel_size, self._rank)
        if arguments.get("random_u") is not None:
            parse.random_u(self.random_u)


class PatchLayer(Layer):
    """Unfold or fold."""

    _rank = 2

    def _configure_patches(self, arguments: dict[str, Any], *window: Any) -> None:
        parse.patch_window(*window, channel_last=self._configure(arguments))
        for name in arguments.keys() & {"output_sizes", "output_size"}:
            parse.sizes(name, arguments[name], 2)
