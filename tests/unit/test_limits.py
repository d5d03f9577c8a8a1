"""Sizes past the limits raise, and odd ones cost no more than their result."""

import os
import pathlib
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces ulimit -v.")
@pytest.mark.thorough
def test_huge_sizes_in_little_memory():
    # Each thread's heap reserves address space, which must not make the limit depend on the cores.
    settings = {"JAX_PLATFORMS": "cpu", "MALLOC_ARENA_MAX": "2"}
    child = subprocess.run(
        ["sh", "-c", 'ulimit -v 8000000 && exec "$0" -m tests.unit.huge_sizes', sys.executable],
        cwd=pathlib.Path(__file__).parents[2],
        env=os.environ | settings | {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert child.returncode == 0, child.stdout[-200:] + child.stderr
