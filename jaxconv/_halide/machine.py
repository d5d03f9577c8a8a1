"""The processor that kernels are compiled for."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import halide as hl
import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from jaxconv._geometry import ceil_div
from jaxconv._halide import threads, tuning
from jaxconv._ops import pages

TARGET = hl.get_jit_target_from_environment()  # The host, unless HL_JIT_TARGET names another.
VECTOR_BYTES = 4 * TARGET.natural_vector_size(hl.Float(32))
REGISTERS = 16 if TARGET.arch == hl.TargetArch.X86 and VECTOR_BYTES < 64 else 32
THREADS = int(os.environ.get("HL_NUM_THREADS") or os.cpu_count() or 1)  # As Halide counts them.
WORKERS = threads.Workers() if threads.AVAILABLE and THREADS <= tuning.FEW_THREADS else None


def lanes(count: int, itemsize: int) -> int:
    """Of the widest vector that so many cells fill."""
    return min(VECTOR_BYTES // itemsize, power_of_two(count))


def power_of_two(count: int) -> int:
    """The greatest that is no more than `count`."""
    return 1 << count.bit_length() - 1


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


def loops(*extents: Any) -> tuple[hl.RDom, list[Any]]:
    """A domain, and its variables from the innermost out."""
    domain = hl.RDom([(0, extent) for extent in extents])
    return domain, [domain[i] for i in range(len(extents))]


def over_jobs(jobs: Any, share: Any, *extents: Any) -> tuple[hl.RDom, list[Any], Any]:
    """`loops`, then one over a task's share of the jobs and one over the tasks; and the job."""
    domain, variables = loops(*extents, share, (jobs + share - 1) // share)
    job = variables[-1] * share + variables[-2]
    domain.where(job < jobs)
    return domain, variables, job


def upto(index: Any, last: Any) -> Any:
    """An index from a table. Halide checks `last` against the array, once for the whole call."""
    return hl.unsafe_promise_clamped(index, 0, last)


def in_turn(step: Any, cells: int, taps: int) -> Any:
    """The cell that a sliding tile reads. From each half in turn, products wait less."""
    return step // 2 + step % 2 * ((cells + 1) // 2) if taps >= tuning.ALTERNATED_TAPS else step


def larger(value: Any, so_far: Any) -> Any:
    """NaN wins."""
    return hl.select(
        hl.strict_float(value > so_far) | hl.is_nan(hl.strict_float(value)), value, so_far
    )


def clipped(x: Any, low: Any, high: Any) -> Any:
    """NaN stays NaN, which takes strict comparisons."""
    return hl.select(hl.strict_float(x < low), low, hl.select(hl.strict_float(x > high), high, x))


def share(jobs: int, tasks: float) -> int:
    """The jobs for one task, where the work would repay so many tasks."""
    return ceil_div(jobs, min(int(tasks) + 1, tuning.TASKS_PER_THREAD * THREADS))


def imbalance(jobs: int, share: int, cycles: float) -> float:
    """How much longer work takes because its last round of tasks leaves threads idle."""
    threads = min(THREADS, int(cycles // tuning.TASK) + 1)
    return ceil_div(ceil_div(jobs, share), threads) * threads * share / jobs


def nanoseconds(products: float, itemsize: int, cycles: float) -> float:
    """XLA's costs hold for any vector width, so that of the products must not depend on it."""
    busy = products * itemsize / VECTOR_BYTES / 2
    return products * tuning.PRODUCT + (cycles - busy) * tuning.CYCLE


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
    hints = pages.Hints() if large and pages.AVAILABLE else None

    def run(_: Any, out: Any, *operands: Any) -> None:  # On XLA's threads, where JAX can deadlock.
        values, out = constants.copy(), np.asarray(out)
        for (i, shape), operand in zip(shapes, operands):
            values[i] = np.asarray(operand).reshape(shape)
        if hints:
            hints.prefer_huge(out)
        if WORKERS:
            WORKERS.make_way()
        kernel(*values, out.reshape(result.shape))

    return buffer_callback(run, result.array)(*(view.array for view in views.values()))
