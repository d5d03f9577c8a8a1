"""One small call of each op family, with each lowering, for tests that cross them with uses."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxconv as J
from jaxconv._engine import choose
from jaxconv._halide import INSTALLED
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.patches.op import Patches
from jaxconv._ops.pool.op import Pool
from tests.reference import random


class Entry(NamedTuple):
    function: Callable
    shapes: tuple  # Of the input and, for convolutions, the weight and bias.
    linear: bool = True

    def operands(self, seed=0, dtype=np.float32, batch=4):
        shapes = [(batch, *self.shapes[0]), *self.shapes[1:]]
        return [jnp.asarray(random(*shape, seed=seed, dtype=dtype)) for shape in shapes]

    def __call__(self, *operands):
        return self.function(*operands)

    def using(self, lowering):
        return self._replace(function=functools.partial(self.function, lowering=lowering))


def installed(lowering):
    return lowering != "halide" or (INSTALLED and jax.default_backend() == "cpu")


def _unpool(x, lowering=None):
    return J.max_unpool2d(*J.max_pool2d(x, 2, return_mask=True, lowering=lowering), 2)


def _shuffled(x, lowering=None):
    return J.pixel_shuffle(J.pixel_unshuffle(x, 2)[..., ::-1, :, :], 2)


def _padded(x, lowering=None):
    if lowering:
        return jnp.pad(x[..., 1:], [(0, 0)] * (x.ndim - 2) + [(3, 1), (0, 0)], "reflect")
    return J.pad(x, (-1, 0, 3, 1), "reflect", data_format="NCHW")


def _graham(x, lowering=None):
    key = jax.random.key(0)
    return J.fractional_max_pool2d(x, 4, 2, key=key, pseudo_random=False, lowering=lowering)


def _entry(function, *shapes, linear=True, **options):
    return Entry(functools.partial(function, **options), shapes or ((2, 8, 6),), linear)


FAMILIES = {
    "conv": _entry(J.conv2d, (4, 8, 6), (4, 2, 3, 3), (4,), padding=1, groups=2),
    "conv_transpose": _entry(
        J.conv1d_transpose, (4, 8), (4, 2, 4), (4,), stride=2, padding=1, groups=2
    ),
    "unfold": _entry(J.unfold, kernel_sizes=(3, 2), strides=2, paddings=(1, 0)),
    "fold": _entry(J.fold, (8, 12), output_sizes=(8, 4), kernel_sizes=2, strides=(2, 1)),
    "max": _entry(J.max_pool2d, kernel_size=(3, 2), stride=2, padding=(1, 0), linear=False),
    "avg": _entry(J.avg_pool2d, kernel_size=(3, 2), stride=2, padding=(1, 0)),
    "lp": _entry(J.lp_pool2d, norm_type=2, kernel_size=2, linear=False),
    "adaptive": _entry(J.adaptive_avg_pool2d, output_size=(6, 4)),
    "fractional": _entry(J.fractional_max_pool2d, output_size=4, random_u=0.4, linear=False),
    "unpool": _entry(_unpool, linear=False),
    "interpolate": _entry(J.interpolate, size=(12, 4), mode="bicubic"),
}
# Variations on those, which plain `pytest` leaves out.
VARIANTS = {
    "nearest": _entry(J.interpolate, scale_factor=(2, 2)),
    "shuffle": _entry(_shuffled),
    "pad": _entry(_padded),
    "wrapped_conv": _entry(
        J.conv2d, (4, 8, 6), (4, 1, 3, 3), (4,), padding=1, groups=4, padding_mode="circular"
    ),
    "wrapped_max": _entry(
        J.max_pool2d, kernel_size=5, stride=2, padding=2, padding_mode="symmetric", linear=False
    ),
    "frames": _entry(
        J.unfold1d, (2, 8), kernel_sizes=4, strides=2, paddings=2, padding_mode="reflect"
    ),
    "graham": _entry(_graham, linear=False),
}
FAMILIES |= VARIANTS


# Each family under the chooser, and each lowering on a family of every kind of op that it suits.
FORCED = {
    "conv": [each.name for each in choose.FAMILIES[Conv] if each.name != "toeplitz"],
    "conv_transpose": ["toeplitz"],
    "unfold": [each.name for each in choose.FAMILIES[Patches]],
    "max": ["lax", "slices", "stack", "halide"],
    "lp": ["lax", "slices", "reshape"],
    "adaptive": ["lax", "stack", "gather", "halide"],
}
assert {*FORCED["max"], *FORCED["lp"], *FORCED["adaptive"]} == {
    each.name for each in choose.FAMILIES[Pool]
}
FORCED_ENTRIES = {
    f"{family}-{name}": FAMILIES[family].using(name)
    for family in FORCED
    for name in filter(installed, FORCED[family])
}
ENTRIES = FAMILIES | FORCED_ENTRIES
# Halide's kernels take floats alone, and can be neither exported nor partitioned.
PLAIN_XLA = [name for name in ENTRIES if not name.endswith("halide")]


def base(name):
    """The entry that an entry's results are checked against: its family on the lax lowering."""
    return FAMILIES[name.partition("-")[0]].using("lax")
