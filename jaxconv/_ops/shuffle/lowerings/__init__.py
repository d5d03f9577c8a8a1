"""The algorithms for pixel shuffles, one to a file."""

from jaxconv._ops.shuffle.lowerings import lax

ALL = [lax.LOWERING]
