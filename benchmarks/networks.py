"""The example networks with random weights, for any library with PyTorch's function names."""

import importlib
import math

import numpy as np

from benchmarks.cases import data


def build(case, F, as_array):
    """A function of the input and every trained weight, and values for them."""
    module = importlib.import_module(f"examples.{case.op}")
    shapes = module.weight_shapes()
    drawn = {name: _draw(shape, seed) for seed, (name, shape) in enumerate(shapes.items())}
    # Batch norm runs on its stored statistics, which are not trained.
    fixed = {name: as_array(drawn.pop(name) ** 2 + 1) for name in shapes if "running" in name}

    def function(x, *values):
        return module.forward(fixed | dict(zip(drawn, values)), x, F)

    return function, [data(case.input, 0), *drawn.values()]


def _draw(shape, seed):
    return data(shape, seed) / np.float32(math.sqrt(math.prod(shape[1:])))
