"""Moving cells between the channels and the spatial axes."""

import math

import jax
import jax.numpy as jnp

from jaxconv import _arguments as parse
from jaxconv._arguments import Array
from jaxconv._engine.dispatch import compiled
from jaxconv._errors import BadValueError
from jaxconv._functional.operands import array
from jaxconv._geometry import is_static
from jaxconv._keywords import public
from jaxconv._limits import check_lengths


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

    # Each of the last three axes, as factors. A block's rows and columns are i and j.
    packed, spread = (
        (["h", "w", "cij"], ["hi", "wj", "c"]) if last else (["cij", "h", "w"], ["c", "hi", "wj"])
    )
    if spreads:
        source, result, (c, left) = packed, spread, divmod(c, r * r)
        expected = f"have a square that divides the channels of shape {x.shape}"
        check_lengths([h * r, w * r], {name: r})
    else:
        source, result, (h, w), left = spread, packed, (h // r, w // r), h % r + w % r
        expected = f"divide the height and width of shape {x.shape}"
    if is_static(left) and left:
        raise BadValueError(name, r, expected)
    sizes, names = {"c": c, "h": h, "w": w, "i": r, "j": r}, "".join(source)
    x = x.reshape(*batch, *(sizes[n] for n in names))
    x = jnp.moveaxis(x, [names.index(n) - 5 for n in "".join(result)], range(-5, 0))
    return x.reshape(*batch, *(math.prod(sizes[n] for n in axis) for axis in result))
