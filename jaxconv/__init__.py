"""Fast convolutions, unfold/fold and pooling for JAX.

Functions follow `paddle.nn.functional`, layers in `jaxconv.nn` follow `paddle.nn`, and
`jaxconv.compat.nn` has both as PyTorch spells them.
"""

from jaxconv import compat, nn, streaming
from jaxconv._engine.explain import Plan, explain
from jaxconv._interop.public import accelerate, conv_general_dilated, convolutions_saveable
from jaxconv.nn import functional as _functions
from jaxconv.nn.functional import *  # noqa: F403

__version__ = "0.1.0"

__all__ = ["Plan", "compat", "explain", "nn", "streaming"]
__all__ += ["accelerate", "conv_general_dilated", "convolutions_saveable"]
__all__ += _functions.__all__
