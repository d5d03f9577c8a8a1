"""Settings for all tests, and the names that docstring examples use."""

import jax
import jax.numpy as jnp
import pytest
from hypothesis import HealthCheck, settings

import jaxconv

collect_ignore = ["docs/training.md"]  # It needs Flax; .ci/run names it.

jax.config.update("jax_num_cpu_devices", 2)  # For the tests on meshes.

ON_CPU = jax.default_backend() == "cpu"

# LLVM's optimiser would take most of the tests' time. XLA's own passes still run without it.
jax.config.update("jax_disable_most_optimizations", ON_CPU)

# Accelerators round to TF32 or bfloat16 by default, and the references are float64.
jax.config.update("jax_default_matmul_precision", None if ON_CPU else "highest")

settings.register_profile(
    "fixed", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("fixed")


@pytest.fixture(autouse=True)
def _docstring_names(doctest_namespace):
    doctest_namespace.update(
        jax=jax, jnp=jnp, jaxconv=jaxconv, nn=jaxconv.nn, compat=jaxconv.compat
    )


@pytest.fixture
def optimised():
    """Compile as users do."""
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", ON_CPU)


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield


@pytest.fixture(autouse=True, scope="module")
def _free_compiled_code():
    """Each executable holds memory maps, of which Linux gives a process only 65,530."""
    yield
    jax.clear_caches()
