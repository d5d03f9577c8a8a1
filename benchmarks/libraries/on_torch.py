"""PyTorch, eager or compiled, on the GPU if there is one."""

import functools
from types import SimpleNamespace

import torch
import torch.nn.functional as F

from benchmarks import networks
from benchmarks.cases import data

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

# Like XLA, cuDNN may search for its best kernel. Both multiply in TF32 by default.
torch.backends.cudnn.benchmark = True


def describe():
    return f"PyTorch {torch.__version__}"


def finish(results):
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return results


def _windows(rank, kernel, stride, x):
    """PyTorch's `unfold` is 2-d. This is the usual way round that."""
    for dim in range(2, 2 + rank):
        x = x.unfold(dim, kernel, stride)
    return x.flatten(-rank).flatten(2, -2).mT.flatten(1, 2).contiguous()


def _function(case):
    args = dict(case.args)
    if case.op in ("unfold1d", "unfold3d"):
        return functools.partial(_windows, case.rank, *args.values())
    if "fold" in case.op:
        args = {name.removesuffix("s"): value for name, value in args.items()}
    if case.op.startswith("avg"):
        args["count_include_pad"] = False
    if "fractional" in case.op:
        u = torch.tensor(args.pop("random_u"), dtype=getattr(torch, case.dtype), device=DEVICE)
        samples = functools.cache(lambda planes: u.expand(*planes, case.rank).contiguous())
        args["kernel_size"] = args["kernel_size"] or 2  # PyTorch has no disjoint form.
        return lambda x: getattr(F, case.op)(x, **args, _random_samples=samples(x.shape[:2]))
    name = f"conv_transpose{case.rank}d" if "transpose" in case.op else case.op
    return functools.partial(getattr(F, name), **args)


def _namespace():
    return SimpleNamespace(
        **{name: value for name, value in vars(F).items() if not name.startswith("_")},
        conv2d_relu=lambda *arguments: F.conv2d(*arguments).relu_(),
        to_last=lambda x: x.permute(0, 2, 3, 1),
        from_last=lambda x: x.permute(0, 3, 1, 2),
        join=lambda *tensors: torch.cat(tensors, 1),
    )


def _tensor(case, array):
    x = torch.from_numpy(array).to(DEVICE, getattr(torch, case.dtype))
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if case.channel_last and x.ndim > 2 else x


def function_and_operands(case):
    tensor = functools.partial(_tensor, case)
    x, *rest = map(tensor, case.operands())
    if case.family == "network":
        function, rest = networks.build(case, _namespace(), tensor, lambda f: f(x))
    elif case.ensemble:
        rest = [torch.stack([w * (i + 1) for i in range(case.ensemble)]) for w in rest]
        return lambda x, weights: torch.cat([_function(case)(x, w) for w in weights]), [x, *rest]
    else:
        function = _function(case)
    return function, [x, *rest]


def prepare(case, train, compiled=False):
    function, operands = function_and_operands(case)
    trained = [x.requires_grad_(train) for x in operands[case.fixed :]]
    cotangent = _tensor(case, data(function(*operands).shape, 9))
    if compiled:
        torch.compiler.reset()  # Or it silently stops compiling after a few networks.
        function = torch.compile(function)

    def step():
        y = function(*operands)
        gradients = torch.autograd.grad(y, trained, cotangent) if train else ()
        return finish((y, *gradients))

    return step, lambda tensors: [x.detach().double().cpu().numpy() for x in tensors]
