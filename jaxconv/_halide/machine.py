"""The processor that kernels are compiled for."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import halide as hl
import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from jaxconv._halide import pages, tuning

TARGET = hl.get_jit_target_from_environment()  # The host, unless HL_JIT_TARGET names another.
VECTOR_BYTES = 4 * TARGET.natural_vector_size(hl.Float(32))
REGISTERS = 16 if TARGET.arch == hl.TargetArch.X86 and VECTOR_BYTES < 64 else 32
THREADS = int(os.environ.get("HL_NUM_THREADS") or os.cpu_count() or 1)  # As Halide counts them.


def lanes(count: int, itemsize: int) -> int:
    """Of the widest vector that so many cells fill."""
    return min(VECTOR_BYTES // itemsize, 1 << count.bit_length() - 1)


def dense(dtype: hl.Type, extents: Sequence[int | None], name: str) -> hl.ImageParam:
    """An argument that starts at zero. Halide folds the known extents into its offsets."""
    image, stride = hl.ImageParam(dtype, len(extents), name), 1
    for i, extent in enumerate(extents):
        image.dim(i).set_min(0)
        if stride:
            image.dim(i).set_stride(stride)
        if extent:
            image.dim(i).set_extent(extent)
        stride *= extent or 0
    return image


@functools.cache
def compiled(pipeline: Callable[[Any], tuple[hl.Func, list[Any]]], variant: Any) -> hl.Callable:
    out, arguments = pipeline(variant)
    return out.compile_to_callable(arguments, TARGET.with_feature(hl.TargetFeature.NoBoundsQuery))


class View(NamedTuple):
    """An array, and the shape that a kernel sees it in.

    XLA would fuse a reshape into the loop before it, which then divides to find each index.
    """

    array: Any
    shape: tuple[int, ...] = (-1,)


def call(kernel: hl.Callable, result: View, *arguments: Any) -> jax.Array:
    """Run a kernel as a step of an XLA program. Arguments other than views are constants."""
    views = {i: x for i, x in enumerate(arguments) if isinstance(x, View)}
    shapes = [(i, view.shape) for i, view in views.items()]
    constants = [
        None if i in views else hl.Buffer(x) if isinstance(x, np.ndarray) else x
        for i, x in enumerate(arguments)
    ]
    large = result.array.size * result.array.dtype.itemsize >= tuning.ADVISED_BYTES

    def run(_: Any, out: Any, *operands: Any) -> None:  # On XLA's threads, where JAX can deadlock.
        values, out = constants.copy(), np.asarray(out)
        for (i, shape), operand in zip(shapes, operands):
            values[i] = np.asarray(operand).reshape(shape)
        if large and pages.AVAILABLE:
            pages.prefer_huge(out)
        kernel(*values, out.reshape(result.shape))

    return buffer_callback(run, result.array)(*(view.array for view in views.values()))
