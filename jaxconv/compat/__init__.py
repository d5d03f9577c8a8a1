"""PyTorch's spellings of jaxconv's ops."""

from jaxconv.compat import nn

__all__ = ["nn"]
