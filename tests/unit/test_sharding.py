"""Every op family and lowering on meshes of virtual CPU devices, and across two processes."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import jaxconv as J
from tests import distributed_step
from tests.catalog import ENTRIES, FAMILIES, PLAIN_XLA
from tests.reference import assert_close, random
from tests.unit.test_transforms import assert_all_close, expected, grads

each_entry = pytest.mark.parametrize("name", PLAIN_XLA)
each_mesh = pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])


def mesh_of(kind):
    return jax.make_mesh((2,), ("d",), (kind,), devices=jax.devices("cpu")[:2])


def placed(mesh, spec, x, *rest):
    return jax.device_put([x, *rest], [NamedSharding(mesh, s) for s in [spec] + [P()] * len(rest)])


@each_mesh
@each_entry
@pytest.mark.thorough
def test_batch_sharded_step_gathers_nothing(name, kind):
    entry, mesh = ENTRIES[name], mesh_of(kind)
    operands = placed(mesh, P("d"), *entry.operands())
    with jax.set_mesh(mesh):
        step = jax.jit(lambda *xs: (entry(*xs), grads(entry)(*xs))).lower(*operands).compile()
        y, gradients = step(*operands)
    # XLA cannot partition these three, so only forcing them gets them on a mesh.
    assert "all-gather" not in step.as_text() or name in ("conv-lax", "conv-nhwc", "conv-fft")
    assert y.sharding.spec[0] == gradients[0].sharding.spec[0] == "d"
    assert_all_close(gradients, expected(name, *entry.operands()))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, AxisType.Auto) for name in PLAIN_XLA]
    + [(name, AxisType.Explicit) for name in FAMILIES],
)
def test_spatially_sharded(name, kind):
    entry, mesh = ENTRIES[name], mesh_of(kind)
    operands = placed(mesh, P(None, None, "d"), *entry.operands())
    with jax.set_mesh(mesh):
        gradients = jax.jit(grads(entry))(*operands)
    assert_all_close(gradients, expected(name, *entry.operands()))


@each_mesh
@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.thorough
def test_eager_call_needs_no_mesh_context(name, kind):
    entry = ENTRIES[name]
    y = entry(*placed(mesh_of(kind), P("d"), *entry.operands()))
    assert y.sharding.spec[0] == "d"
    assert_close(y, entry(*entry.operands()))


@pytest.mark.parametrize("name", ENTRIES)
def test_shard_map(name):
    entry, mesh = ENTRIES[name], mesh_of(AxisType.Explicit)
    specs = (P("d"), *[P()] * (len(entry.shapes) - 1))
    mapped = jax.shard_map(entry.function, mesh=mesh, in_specs=specs, out_specs=P("d"))
    operands = placed(mesh, P("d"), *entry.operands())
    with jax.set_mesh(mesh):
        gradients = jax.jit(grads(entry._replace(function=mapped)))(*operands)
    assert_all_close(gradients, expected(name, *entry.operands()))


@each_entry
@pytest.mark.thorough
def test_per_sample_gradients_on_an_explicit_mesh(name):
    entry, mesh = ENTRIES[name], mesh_of(AxisType.Explicit)
    operands = placed(mesh, P("d"), *entry.operands())
    with jax.set_mesh(mesh):
        dx, *rest = jax.jit(jax.vmap(grads(entry), (0, *[None] * (len(operands) - 1))))(*operands)
    assert jax.typeof(dx).sharding.spec[0] == "d"
    assert_all_close([dx, *(np.asarray(g).sum(0) for g in rest)], expected(name, *entry.operands()))


@pytest.mark.parametrize("weight", [(64, 64, 3, 3), (64, 64, 1, 1), (64, 1, 7, 7), (64, 1, 31, 31)])
def test_large_layers_gather_nothing(weight):
    """Layers of this size are otherwise run in pieces of the batch."""
    groups = 64 // weight[1]
    operands = placed(mesh_of(AxisType.Auto), P("d"), random(32, 64, 56, 56), random(*weight))
    step = jax.grad(lambda x, w: (J.conv2d(x, w, padding="same", groups=groups) ** 2).sum(), (0, 1))
    step = jax.jit(step).lower(*operands).compile()
    assert "all-gather" not in step.as_text()
    assert step.memory_analysis().temp_size_in_bytes < 4 * operands[0].nbytes


@pytest.mark.thorough
def test_two_processes_equal_one(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, "-m", distributed_step.__name__, address]
    options = {"cwd": Path(__file__).parents[2], "env": os.environ | {"JAX_PLATFORMS": "cpu"}}
    workers = [
        subprocess.Popen([*command, str(i), tmp_path / f"{i}.npz"], **options) for i in (0, 1)
    ]
    try:
        assert [worker.wait(timeout=200) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    want = distributed_step.step(distributed_step.WEIGHTS, distributed_step.BATCH)
    for i in (0, 1):
        with np.load(tmp_path / f"{i}.npz") as saved:
            assert_all_close(list(saved.values()), want)
