"""PyTorch, eager, on the GPU if there is one."""

import functools

import torch
import torch.nn.functional as F

from benchmarks import networks
from benchmarks.cases import data

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

# Like XLA, cuDNN may search for its best kernel. Both multiply in TF32 by default.
torch.backends.cudnn.benchmark = True


def describe():
    return f"PyTorch {torch.__version__}"


def _function(case):
    args = dict(case.args)
    if "fold" in case.op:
        args = {name.removesuffix("s"): value for name, value in args.items()}
    if case.op.startswith("avg"):
        args["count_include_pad"] = False
    if "fractional" in case.op:
        shape, dtype = (*case.input[:2], case.rank), getattr(torch, case.dtype)
        args["_random_samples"] = torch.full(
            shape, args.pop("random_u"), dtype=dtype, device=DEVICE
        )
        args["kernel_size"] = args["kernel_size"] or 2  # PyTorch has no disjoint form.
    name = f"conv_transpose{case.rank}d" if "transpose" in case.op else case.op
    return functools.partial(getattr(F, name), **args)


def prepare(case, train):
    def tensor(array):
        x = torch.from_numpy(array).to(DEVICE, getattr(torch, case.dtype))
        return x.movedim(1, -1).contiguous().movedim(-1, 1) if case.channel_last else x

    if case.family == "network":
        function, operands = networks.build(case, F, tensor)
    else:
        function, operands = _function(case), case.operands()
    operands = [tensor(x).requires_grad_(train) for x in operands]
    cotangent = tensor(data(function(*operands).shape, 9))

    def step():
        y = function(*operands)
        gradients = torch.autograd.grad(y, operands, cotangent) if train else ()
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        return y, *gradients

    return step, lambda tensors: [x.detach().double().cpu().numpy() for x in tensors]
