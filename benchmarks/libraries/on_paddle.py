"""PaddlePaddle, eager. It is timed on channel-first float32 and float64 layers."""

import functools
import os

import paddle

from benchmarks.cases import data

paddle.base.core.set_num_threads(os.cpu_count())  # Its default is one.


def describe():
    return f"Paddle {paddle.__version__}"


def prepare(case, train):
    function = functools.partial(getattr(paddle.nn.functional, case.op), **case.args)
    operands = [paddle.to_tensor(x, case.dtype, stop_gradient=not train) for x in case.operands()]
    cotangent = paddle.to_tensor(data(function(*operands).shape, 9), case.dtype)

    def step():
        y = function(*operands)
        return y, *(paddle.grad(y, operands, cotangent) if train else ())

    return step, lambda tensors: [x.numpy().astype("float64") for x in tensors]
