"""Whole networks with random weights, written once for every library.

`F` is a namespace with PyTorch's function names, and `weight(*shape)` gives the next weight.
"""

import functools
import math

import numpy as np

from benchmarks.cases import data
from examples import mobilenet_v2, piper, resnet18


class Weights:
    """Hands out a network's weights in order, drawing them during the first pass."""

    def __init__(self, as_array):
        self.as_array, self.trained, self.fixed = as_array, [], []

    def reader(self, trained=None):
        """Without `trained`, it draws."""
        queues = [iter(trained), iter(self.fixed)] if trained else None

        def weight(*shape, fixed=False):
            if queues:
                return next(queues[fixed])
            drawn = data(shape, len(self.trained)) / np.float32(math.sqrt(math.prod(shape[1:])))
            drawn = drawn * drawn + 1 if fixed else drawn  # Variances must be positive.
            (self.fixed if fixed else self.trained).append(self.as_array(drawn))
            return self.as_array(drawn)

        return weight


def build(case, F, as_array, trace):
    """A function of the input and every trained weight, and those weights.

    `trace(function)` calls a function on an input, as cheaply as the library can.
    """
    network, weights = functools.partial(NETWORKS[case.op], **case.args), Weights(as_array)
    trace(lambda x: network(weights.reader(), x, F))
    return lambda x, *trained: network(weights.reader(trained), x, F), weights.trained


def _example(module, weight, x, F, batch_statistics=False):
    shapes = module.weight_shapes().items()
    weights = {name: weight(*shape, fixed="running" in name) for name, shape in shapes}
    if batch_statistics:
        norm = F.batch_norm

        def batch_norm(x, mean, variance, *rest):
            return norm(x, None, None, *rest, training=True)

        F = type(F)(**vars(F) | {"batch_norm": batch_norm})
    return module.forward(weights, x, F)


def _norm(weight, x, F, width):
    statistics = weight(width, fixed=True), weight(width, fixed=True)
    return F.batch_norm(x, *statistics, weight(width), weight(width))


def _classify(weight, x, F, width):
    x = F.adaptive_avg_pool2d(x, 1)
    return F.linear(x.reshape(x.shape[0], -1), weight(1000, width), weight(1000))


def _resnet50(weight, x, F):
    def layer(x, inputs, outputs, kernel, stride=1):
        x = F.conv2d(x, weight(outputs, inputs, kernel, kernel), None, stride, kernel // 2)
        return _norm(weight, x, F, outputs)

    x, inputs = F.max_pool2d(F.relu(layer(x, 3, 64, 7, 2)), 3, 2, 1), 64
    for width, repeats in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for i in range(repeats):
            stride = 2 if i == 0 and width > 64 else 1
            y = F.relu(layer(F.relu(layer(x, inputs, width, 1)), width, width, 3, stride))
            skip = x if i else layer(x, inputs, 4 * width, 1, stride)
            x, inputs = F.relu(skip + layer(y, width, 4 * width, 1)), 4 * width
    return _classify(weight, x, F, inputs)


def _convnext(weight, x, F):
    def norm(x, width):
        return F.layer_norm(F.to_last(x), (width,), weight(width), weight(width))

    inputs = 3
    for width, repeats in [(96, 3), (192, 3), (384, 9), (768, 3)]:
        step = 4 if inputs == 3 else 2
        x = F.conv2d(x, weight(width, inputs, step, step), weight(width), step)
        x, inputs = F.from_last(norm(x, width)), width
        for _ in range(repeats):
            y = norm(F.conv2d(x, weight(width, 1, 7, 7), weight(width), 1, 3, 1, width), width)
            y = F.gelu(F.linear(y, weight(4 * width, width), weight(4 * width)), approximate="tanh")
            x = x + F.from_last(F.linear(y, weight(width, 4 * width), weight(width)))
    return _classify(weight, x, F, inputs)


def _unet(weight, x, F, inputs=3, width=32):
    def twice(x, inputs):
        for channels in (inputs, width):
            x = F.conv2d_relu(x, weight(width, channels, 3, 3), weight(width), 1, 1)
        return x

    x = twice(x, inputs)
    if width < 512:
        below = _unet(weight, F.max_pool2d(x, 2), F, width, 2 * width)
        up = F.conv_transpose2d(below, weight(2 * width, width, 2, 2), weight(width), 2)
        x = twice(F.join(x, up), 2 * width)
    return F.conv2d(x, weight(2, width, 1, 1), weight(2)) if inputs == 3 else x


def _dcgan(weight, x, F):
    inputs = 100
    for width in (512, 256, 128, 64):
        x = F.conv_transpose2d(x, weight(inputs, width, 4, 4), None, *[2, 1] * (inputs != 100))
        x, inputs = F.relu(_norm(weight, x, F, width)), width
    return F.tanh(F.conv_transpose2d(x, weight(inputs, 3, 4, 4), None, 2, 1))


NETWORKS = {
    "resnet18": functools.partial(_example, resnet18),
    "mobilenet_v2": functools.partial(_example, mobilenet_v2),
    "piper": functools.partial(_example, piper),
    "resnet50": _resnet50,
    "convnext": _convnext,
    "unet": _unet,
    "dcgan": _dcgan,
}
