"""Where an argument of PyTorch's needs more than a new name."""

from typing import Any


def without_valid(padding: Any) -> Any:
    """PyTorch takes "valid" with any padding mode, where Paddle raises."""
    return 0 if isinstance(padding, str) and padding.lower() == "valid" else padding
