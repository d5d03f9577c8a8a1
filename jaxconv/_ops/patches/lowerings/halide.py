"""Unfold and fold in a Halide kernel, which pads each channel-first plane in cache."""

from jaxconv import _halide

LOWERING = _halide.lowering(["rows"], ["unfold", "fold"])
