"""Settings for all tests, and the names that docstring examples use."""

import jax
import jax.numpy as jnp
import pytest
from hypothesis import HealthCheck, settings

import jaxconv

jax.config.update("jax_num_cpu_devices", 2)  # For the tests on meshes.

# Accelerators round to TF32 or bfloat16 by default, and the references are float64.
if jax.default_backend() != "cpu":
    jax.config.update("jax_default_matmul_precision", "highest")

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
def x64():
    with jax.enable_x64():
        yield
