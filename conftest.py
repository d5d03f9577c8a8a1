"""Settings for all tests, and the names that docstring examples use."""

import math
import random
from collections import defaultdict

import jax
import jax.numpy as jnp
import pytest
from hypothesis import HealthCheck, settings

import jaxconv
from jaxconv._halide import INSTALLED
from jaxconv._ops.conv import pieces as conv_pieces

jax.config.update("jax_num_cpu_devices", 2)  # For the tests on meshes.

ON_CPU = jax.default_backend() == "cpu"

collect_ignore = ["docs/training.md"]  # It needs Flax; .ci/run names it.
if not (INSTALLED and ON_CPU):
    collect_ignore += ["jaxconv/_halide", "tests/unit/lowerings/test_halide.py"]

jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_numpy_dtype_promotion", "strict")

# Accelerators round to TF32 or bfloat16 by default, and the references are float64.
jax.config.update("jax_default_matmul_precision", None if ON_CPU else "highest")

settings.register_profile(
    "fixed", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("fixed")


def pytest_addoption(parser):
    parser.addoption("--optimised", action="store_true", help="compile every test as users do")
    parser.addoption("--thorough", action="store_true", help="run the slow tests too")
    parser.addoption("--sample", type=float, default=0, help="run this share of each slow test")
    parser.addoption("--seed", default="", help="draw another sample")


def pytest_configure(config):
    # LLVM's optimiser would take most of the tests' time. XLA's own passes still run without it.
    quick = ON_CPU and not config.getoption("--optimised")
    jax.config.update("jax_disable_most_optimizations", quick)


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(config, items):
    for item in filter(_is_crossed, items):
        item.add_marker("thorough")
    share = 1 if config.getoption("--thorough") else config.getoption("--sample")
    left_out = set(_not_sampled(items, share, random.Random(config.getoption("--seed"))))
    items[:] = [item for item in items if item not in left_out]


def _not_sampled(items, share, rng):
    """Each test's thorough cases, less a share that is rounded up."""
    tests = defaultdict(list)
    for item in items:
        if item.get_closest_marker("thorough"):
            tests[item.nodeid.partition("[")[0]].append(item)
    for cases in tests.values():
        yield from rng.sample(cases, len(cases) - math.ceil(share * len(cases)))


def _is_crossed(item):
    """Whether it crosses a transform or a mesh with a forced lowering or a variant."""
    from tests.catalog import FORCED_ENTRIES, VARIANTS  # Only now may it start the backend.

    name = getattr(item, "callspec", None) and item.callspec.params.get("name")
    return isinstance(name, str) and (name in FORCED_ENTRIES or name in VARIANTS)


@pytest.fixture(autouse=True)
def _docstring_names(doctest_namespace):
    doctest_namespace.update(
        jax=jax, jnp=jnp, jaxconv=jaxconv, nn=jaxconv.nn, compat=jaxconv.compat
    )


@pytest.fixture
def optimised():
    """Compile as users do."""
    quick = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", quick)


@pytest.fixture
def pieces(monkeypatch):
    """The pieces that convolutions get cut into, one for each role that is cut."""
    found, original = [], conv_pieces.piece_counts

    def counts(op, piece):
        found.append(piece)
        return original(op, piece)

    monkeypatch.setattr(conv_pieces, "piece_counts", counts)
    return found


@pytest.fixture
def without_halide(monkeypatch):
    """Choose as if the extra were not installed."""
    monkeypatch.setattr("jaxconv._halide.INSTALLED", False)
    jax.clear_caches()
    yield
    jax.clear_caches()


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield


@pytest.fixture(autouse=True, scope="module")
def _free_compiled_code():
    """Each executable holds memory maps, of which Linux gives a process only 65,530."""
    yield
    jax.clear_caches()
