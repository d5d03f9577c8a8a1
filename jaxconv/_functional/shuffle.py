"""Moving cells between the channels and the spatial axes."""

import math

import jax

from jaxconv import _arguments as parse
from jaxconv._arguments import Array
from jaxconv._engine.dispatch import compiled
from jaxconv._engine.primitive import apply
from jaxconv._errors import BadValueError
from jaxconv._functional.operands import array
from jaxconv._geometry import Axis
from jaxconv._keywords import public
from jaxconv._limits import check_lengths
from jaxconv._ops.shuffle.op import Shuffle


@public
def pixel_shuffle(x: Array, upscale_factor: int, data_format: str = "NCHW") -> jax.Array:
    """Spread channels out over blocks of r by r cells: [N, C*r*r, H, W] to [N, C, H*r, W*r].

    >>> jaxconv.pixel_shuffle(jnp.arange(4).reshape(4, 1, 1), 2).tolist()
    [[[0, 1], [2, 3]]]
    """
    r = parse.count("upscale_factor", upscale_factor)
    return _shuffle(x, r=r, spreads=True, data_format=data_format)


@public
def pixel_unshuffle(x: Array, downscale_factor: int, data_format: str = "NCHW") -> jax.Array:
    """Undo `pixel_shuffle`: [N, C, H*r, W*r] to [N, C*r*r, H, W].

    >>> jaxconv.pixel_unshuffle(jnp.arange(4).reshape(1, 2, 2), 2).tolist()
    [[[0]], [[1]], [[2]], [[3]]]
    """
    r = parse.count("downscale_factor", downscale_factor)
    return _shuffle(x, r=r, spreads=False, data_format=data_format)


@compiled
def _shuffle(x: Array, *, r: int, spreads: bool, data_format: str) -> jax.Array:
    last, x = parse.is_channel_last(data_format, 2), array("x", x)
    name = "upscale_factor" if spreads else "downscale_factor"
    if x.ndim < 3:
        raise BadValueError("x", f"shape {x.shape}", "have at least 3 axes")
    batch, own = x.shape[:-3], x.shape[-3:]
    c, h, w = (own[2], *own[:2]) if last else own
    if 0 in (h, w):
        raise BadValueError("x", f"shape {x.shape}", "have no empty spatial axis")

    if spreads:
        (c, left), h, w = divmod(c, r * r), h * r, w * r
        expected = f"have a square that divides the channels of shape {x.shape}"
        check_lengths([h, w], {name: r})
    else:
        left, expected = h % r + w % r, f"divide the height and width of shape {x.shape}"
    if left != 0:  # A symbolic size must be known to divide.
        raise BadValueError(name, r, expected)

    axes = Axis(h, r, r), Axis(w, r, r)
    op = Shuffle(batch=math.prod(batch), channels=c, axes=axes, channel_last=last, dtype=x.dtype)
    y = apply(op, "pixel_shuffle" if spreads else "pixel_unshuffle", x.reshape(op.batch, *own))
    return y.reshape(*batch, *y.shape[1:])
