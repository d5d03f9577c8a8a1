"""Unfold and fold in Halide kernels: along channel-first rows, or as a pool's gradient."""

from jaxconv import _halide

LOWERING = _halide.lowering(["pool", "rows"], ["unfold", "fold"])
