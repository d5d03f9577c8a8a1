"""The algorithms for unpooling, one to a file."""

from jaxconv._ops.unpool.lowerings import lax, reshape

ALL = [module.LOWERING for module in (lax, reshape)]
