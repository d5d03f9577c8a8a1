"""The drop-in convolution and accelerated pools against lax, on many seeded random calls."""

import jax
import pytest

from tests.lax_calls import check_convolution, check_pool

THOROUGH = [pytest.param(first, marks=pytest.mark.thorough) for first in range(200, 500, 50)]


@pytest.fixture(autouse=True)
def _free_compiled_code():
    yield
    jax.clear_caches()


@pytest.mark.parametrize("first", [0, 50, 100, 150, *THOROUGH])
def test_convolutions(first):
    for seed in range(first, first + 50):
        check_convolution(seed)


@pytest.mark.parametrize("first", [0, 40])
def test_pools(first):
    for seed in range(first, first + 40):
        check_pool(seed)
