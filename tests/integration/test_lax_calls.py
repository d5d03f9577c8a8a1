"""The drop-in convolution and accelerated pools against lax, on many seeded random calls."""

import jax
import pytest

from tests.lax_calls import check_convolution, check_pool

pytestmark = pytest.mark.thorough


@pytest.fixture(autouse=True)
def _free_compiled_code():
    yield
    jax.clear_caches()


@pytest.mark.parametrize("first", range(0, 500, 20))
def test_convolutions(first):
    for seed in range(first, first + 20):
        check_convolution(seed)


@pytest.mark.parametrize("first", range(0, 80, 20))
def test_pools(first):
    for seed in range(first, first + 20):
        check_pool(seed)
