"""One worker of a data-parallel training step: `address`, `process id`, `where to save`."""

import sys

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

import jaxconv
from tests.reference import random

BATCH = random(4, 4, 8, 8)
WEIGHTS = [random(4, 2, 3, 3), random(4, 3, 2, 2)]


@jax.jit
def step(weights, x):
    def loss(weights):
        y = jaxconv.max_pool2d(jaxconv.conv2d(x, weights[0], padding=1, groups=2), 2)
        return (jaxconv.conv2d_transpose(y, weights[1], stride=2) ** 2).mean()

    return [w - g for w, g in zip(weights, jax.grad(loss)(weights))]


if __name__ == "__main__":
    address, rank = sys.argv[1], int(sys.argv[2])
    jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address)
    mesh = jax.make_mesh((2,), ("data",), (jax.sharding.AxisType.Explicit,))
    sharding = NamedSharding(mesh, PartitionSpec("data"))
    x = jax.make_array_from_process_local_data(sharding, np.split(BATCH, 2)[rank])
    with jax.set_mesh(mesh):
        np.savez(sys.argv[3], *(np.asarray(w) for w in step(WEIGHTS, x)))
