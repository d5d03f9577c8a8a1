# Halide's Python API is a binary module that ships no types.
from typing import Any

def __getattr__(name: str) -> Any: ...
