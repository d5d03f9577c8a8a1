"""The processor that kernels are compiled for."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import halide as hl
import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

TARGET = hl.get_jit_target_from_environment()  # The host, unless HL_JIT_TARGET names another.
VECTOR_BYTES = 4 * TARGET.natural_vector_size(hl.Float(32))
REGISTERS = 16 if TARGET.arch == hl.TargetArch.X86 and VECTOR_BYTES < 64 else 32
THREADS = int(os.environ.get("HL_NUM_THREADS") or os.cpu_count() or 1)  # As Halide counts them.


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


def call(kernel: hl.Callable, result: jax.ShapeDtypeStruct, *arguments: Any) -> jax.Array:
    """Run a kernel as a step of an XLA program. Arguments other than JAX arrays are constants."""
    places = [i for i, argument in enumerate(arguments) if isinstance(argument, jax.Array)]
    constants = [
        None if i in places else hl.Buffer(x) if isinstance(x, np.ndarray) else x
        for i, x in enumerate(arguments)
    ]

    def run(_: Any, out: Any, *operands: Any) -> None:  # On XLA's threads, where JAX can deadlock.
        values = constants.copy()
        for i, operand in zip(places, operands):
            values[i] = np.asarray(operand)
        kernel(*values, np.asarray(out))

    return buffer_callback(run, result)(*(arguments[i] for i in places))
