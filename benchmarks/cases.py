"""What gets timed: layers of well-known models, variations on them, and whole networks."""

import dataclasses
import json
import math
from pathlib import Path

import numpy as np


@dataclasses.dataclass(frozen=True)
class Case:
    """`op` and `args` are spelled as in jaxconv, and shapes are channel-first."""

    family: str
    name: str
    op: str
    input: list[int]
    args: dict = dataclasses.field(default_factory=dict)
    weight: list[int] | None = None
    dtype: str = "float32"
    channel_last: bool = False
    inside: str | None = None  # "scan" or "vmap", over two inputs. For the JAX libraries only.
    ensemble: int = 0  # If set, this many weights are mapped over.

    @property
    def rank(self):
        return 2 if self.op == "fold" else len(self.input) - 2

    def same_in(self, library):
        """Whether a library has this very op, so that its results must agree."""
        if library == "lax":  # `jax.image.resize` has other rules.
            return self.op != "interpolate"
        # For a disjoint fractional pool, PyTorch runs kernel 2.
        return library != "torch" or self.args.get("kernel_size", 0) is not None

    @property
    def fixed(self):
        """How many leading operands get no gradient: a network's input does not."""
        return int(self.family == "network")

    def scaled(self, axis, factor):
        shape = [n * factor if i == axis else n for i, n in enumerate(self.input)]
        return dataclasses.replace(self, input=shape)

    def operands(self):
        return [data(shape, seed) for seed, shape in enumerate([self.input, self.weight]) if shape]


NETWORKS = [
    Case("network", "ResNet-18", "resnet18", [8, 3, 224, 224]),
    Case("network", "MobileNetV2", "mobilenet_v2", [8, 3, 224, 224]),
    Case("network", "Piper decoder", "piper", [1, 192, 128]),
    Case("network", "ConvNeXt-T", "convnext", [2, 3, 224, 224]),
    Case("network", "U-Net", "unet", [2, 3, 128, 128]),
    Case("network", "DCGAN generator", "dcgan", [32, 100, 1, 1]),
    Case("network", "ResNet-50, batch 1", "resnet50", [1, 3, 224, 224]),
    Case(
        "network",
        "ResNet-18, batch statistics",
        "resnet18",
        [8, 3, 224, 224],
        {"batch_statistics": True},
    ),
]


def _window(kernel, stride, padding=0):
    return {"kernel_size": kernel, "stride": stride, "padding": padding}


# Each stands for a kind of geometry on which an obvious form is many times too slow.
CLIFFS = [
    Case(
        "cliff",
        "dilated, long padding",
        "conv1d",
        [8, 128, 1000],
        {"padding": 4, "dilation": 4},
        [128, 128, 2],
    ),
    Case("cliff", "kernel past the map", "conv2d", [256, 32, 4, 4], {"padding": 3}, [32, 32, 7, 7]),
    Case("cliff", "one channel", "conv2d", [8, 1, 256, 256], {"padding": 1}, [2, 1, 3, 3]),
    Case("cliff", "three filters", "conv2d", [4, 64, 64, 64], {"padding": 3}, [3, 64, 7, 7]),
    Case("cliff", "decimation", "conv1d", [8, 48, 4000], {"stride": 2}, [3, 48, 64]),
    Case("cliff", "1001-tap max", "max_pool1d", [1, 1, 100000], _window(1001, 1, 500)),
    Case("cliff", "65x65 max", "max_pool2d", [1, 1, 256, 256], _window(65, 1, 32)),
    Case("cliff", "tall average", "avg_pool2d", [2, 8, 256, 256], _window([100, 3], [50, 1])),
    Case(
        "cliff", "wide adaptive max", "adaptive_max_pool2d", [2, 64, 256, 256], {"output_size": 3}
    ),
    Case("cliff", "stride 32 max", "max_pool3d", [1, 1, 128, 128, 128], _window(3, 32)),
    Case(
        "cliff",
        "six weights",
        "conv2d",
        [8, 64, 32, 32],
        {"padding": 1},
        [64, 64, 3, 3],
        ensemble=6,
    ),
]


def _resized(name, shape, mode, **args):
    return Case("resample", name, "interpolate", shape, {"mode": mode, **args})


# Ops that ports and signal work need, apart from the layers of `workloads.json`.
PORTS = [
    _resized("unet nearest", [8, 128, 32, 32], "nearest", scale_factor=2),
    _resized("unet bilinear", [4, 64, 64, 64], "bilinear", scale_factor=2, align_corners=True),
    _resized("deeplab logits", [2, 21, 65, 65], "bilinear", size=[513, 513]),
    _resized("fpn halving", [4, 256, 56, 56], "bilinear", size=[28, 28]),
    _resized("photo bicubic", [4, 3, 128, 128], "bicubic", scale_factor=4),
    _resized("photo antialias", [8, 3, 480, 640], "bilinear", size=[224, 224], antialias=True),
    _resized("volume trilinear", [1, 32, 24, 32, 32], "trilinear", scale_factor=2),
    _resized("vocoder linear", [4, 128, 1000], "linear", scale_factor=4),
    Case("moves", "espcn shuffle", "pixel_shuffle", [4, 256, 48, 48], {"upscale_factor": 2}),
    Case("moves", "edsr shuffle by 3", "pixel_shuffle", [2, 576, 48, 48], {"upscale_factor": 3}),
    Case("moves", "unshuffle", "pixel_unshuffle", [8, 3, 256, 256], {"downscale_factor": 4}),
    Case("moves", "reflection pad", "pad", [4, 64, 128, 128], {"pad": [3] * 4, "mode": "reflect"}),
    Case(
        "moves", "audio frames", "unfold1d", [8, 1, 160000], {"kernel_sizes": 400, "strides": 160}
    ),
    Case(
        "moves", "volume patches", "unfold3d", [2, 4, 32, 64, 64], {"kernel_sizes": 4, "strides": 4}
    ),
]


def data(shape, seed):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def workloads():
    rows = json.loads(Path(__file__).with_name("workloads.json").read_text())
    return [Case(**row) for row in rows]


def drawn_around(case, rng):
    """The same kind of layer with other channels, sizes and batch, each within a factor of 1.6."""

    def near(value, multiple=1):
        scaled = value * math.exp(rng.uniform(-0.47, 0.47))
        return value if value < multiple else max(round(scaled / multiple), 1) * multiple

    batch, channels, *sizes = case.input
    args, weight = dict(case.args), case.weight and list(case.weight)
    zoom = math.exp(rng.uniform(-0.47, 0.47) / len(sizes) ** 0.5)
    batch, sizes = near(batch), [round(n * zoom) for n in sizes]
    groups = args.get("groups", 1)
    if case.op == "fold":
        k, s, p = args["kernel_sizes"], args["strides"], args["paddings"]
        args["output_sizes"] = [round(n * zoom**0.7) for n in args["output_sizes"]]
        sizes = [math.prod((n + 2 * p - k) // s + 1 for n in args["output_sizes"])]
        channels = near(channels // k**2) * k**2
    elif not weight:
        channels = near(channels, 8)
    elif groups > 1:
        args["groups"] = near(groups, 4)
        channels, weight[0] = (n // groups * args["groups"] for n in (channels, weight[0]))
    else:
        weight[:2] = near(weight[0], 8), near(weight[1], 8)
        channels = weight[0 if "transpose" in case.op else 1]
    if "fractional" in case.op:
        outs = np.broadcast_to(args["output_size"], len(sizes))
        args["output_size"] = [int(out * zoom) for out in outs]
        args["random_u"] = rng.uniform(0.01, 0.99)
    return dataclasses.replace(case, input=[batch, channels, *sizes], weight=weight, args=args)


def add_selection_options(parser):
    parser.add_argument(
        "--family", nargs="+", help="dense, grouped, ..., network, cliff, resample or moves"
    )
    parser.add_argument("--name", nargs="+", help="keep cases whose name holds one of these")
    parser.add_argument(
        "--fresh", type=int, metavar="SEED", help="draw layers around the workloads"
    )
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16", "float64"])
    parser.add_argument("--scale", type=int, default=1, help="multiply each batch by this")
    parser.add_argument("--layout", choices=["first", "last"], help="of the channels; else both")


def selected(options):
    cases = workloads()
    if options.fresh is not None:
        rng = np.random.default_rng(options.fresh)
        cases = [drawn_around(case, rng) for case in cases]
    if options.family:
        cases = [
            case for case in cases + NETWORKS + CLIFFS + PORTS if case.family in options.family
        ]
    if options.name:
        cases = [case for case in cases if any(part in case.name for part in options.name)]
    variant = {"dtype": options.dtype, "channel_last": options.layout == "last"}
    return [dataclasses.replace(case.scaled(0, options.scale), **variant) for case in cases]
