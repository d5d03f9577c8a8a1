"""What a program is being compiled for. It is known only while JAX lowers the program."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import NamedTuple


class Target(NamedTuple):
    platform: str
    exported: bool = False  # It must run without this process, perhaps without Python.
    partitioned: bool = False  # The compiler will share it out over several devices.

    @property
    def cpu(self) -> bool:
        return self.platform == "cpu"

    @property
    def tpu(self) -> bool:
        return self.platform == "tpu"

    @property
    def gpu(self) -> bool:
        """Every accelerator but a TPU is taken to be one. "any" stands for no platform at all."""
        return self.platform not in ("cpu", "tpu", "any")

    @property
    def portable(self) -> bool:
        """Whether the program may hold only plain XLA: no callbacks or layout constraints."""
        return self.exported or self.partitioned


_current = contextvars.ContextVar[Target]("target")
current = _current.get


@contextlib.contextmanager
def targeting(target: Target) -> Iterator[None]:
    token = _current.set(target)
    try:
        yield
    finally:
        _current.reset(token)
