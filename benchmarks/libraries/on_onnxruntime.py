"""ONNX Runtime, on PyTorch's export of a forward pass, with the weights as constants."""

import io
import os
import warnings

import onnxruntime
import torch

from benchmarks.libraries import on_torch


def describe():
    return f"ONNX Runtime {onnxruntime.__version__}"


def prepare(case, train):
    function, (x, *weights) = on_torch.function_and_operands(case)

    class Model(torch.nn.Module):
        def forward(self, x):
            return function(x, *weights)

    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Model(), (x,), file := io.BytesIO(), input_names=["x"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = os.cpu_count(), 3
    session, feed = onnxruntime.InferenceSession(file.getvalue(), options), {"x": x.numpy()}
    return lambda: session.run(None, feed), list
