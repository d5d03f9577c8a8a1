"""The algorithms for interpolation, one to a file."""

from jaxconv._ops.resample.lowerings import lax

ALL = [module.LOWERING for module in (lax,)]
