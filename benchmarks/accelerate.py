"""Time whole training steps of Flax networks: plain, under `jaxconv.accelerate`, and in jaxconv.

python -m benchmarks.accelerate [--name resnet]
"""

import argparse
import functools
import math
import statistics

import jax
import numpy as np

import jaxconv
from benchmarks.flax_networks import FLAX, JAXCONV, NETWORKS, in_jaxconv_layout
from benchmarks.timing import sample

# Of the gradients' norm. Rounding flips a few ReLUs, and deep batch norms amplify that.
TOLERANCE = 5e-2


def training_step(model):
    """A step of gradient descent with momentum, on a squared error."""

    def step(variables, velocity, x, target):
        def loss(params):
            y, state = model.apply(variables | {"params": params}, x, mutable="batch_stats")
            return ((y - target) ** 2).mean(), state

        (error, state), slopes = jax.value_and_grad(loss, has_aux=True)(variables["params"])
        velocity = jax.tree.map(lambda v, slope: 0.9 * v + slope, velocity, slopes)
        params = jax.tree.map(lambda p, v: p - 0.01 * v, variables["params"], velocity)
        return state | {"params": params}, velocity, error

    return step


def random_variables(model, x, rng):
    """Drawn with NumPy, since compiling the initialisers takes longer than the benchmark."""

    def draw(path, like):
        if like.ndim > 1:
            return rng.standard_normal(like.shape, np.float32) / math.prod(like.shape[:-1]) ** 0.5
        return np.full(like.shape, path[-1].key not in ("bias", "mean"), np.float32)

    return jax.tree.map_with_path(draw, jax.eval_shape(model.init, jax.random.key(0), x))


def distance(got, want):
    got, want = (np.concatenate([*map(np.ravel, jax.tree.leaves(x))]) for x in (got, want))
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def prepare(network, batch, size):
    """The three steps, compiled, and checked against each other."""
    rng, model = np.random.default_rng(0), network(FLAX)
    x = rng.standard_normal(network.input_shape(batch, size), np.float32)
    variables = random_variables(model, x, rng)
    y, _ = jax.eval_shape(functools.partial(model.apply, mutable="batch_stats"), variables, x)
    target = rng.standard_normal(y.shape, np.float32)

    def bound(step, variables):
        velocity = jax.tree.map(np.zeros_like, variables["params"])
        step, operands = jax.jit(step), jax.device_put((variables, velocity, x, target))
        return lambda: jax.block_until_ready(step(*operands))

    steps = [
        bound(training_step(model), variables),
        bound(jaxconv.accelerate(training_step(model)), variables),
        bound(training_step(network(JAXCONV)), in_jaxconv_layout(variables)),
    ]
    plain, accelerated, native = (step()[1:] for step in steps)
    for got, want in (accelerated, plain), (native, in_jaxconv_layout(plain)):
        gradients, losses = map(distance, got, want)
        if not (gradients < TOLERANCE and losses < 1e-4):
            raise AssertionError(f"{network.__name__} differs: {gradients=:.1e}, {losses=:.1e}")
    return steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--name", default="", help="only networks whose name holds this")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--size", type=int, default=224, help="the side of the images")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1, help="for each step in each round")
    options = parser.parse_args()

    print("| Network | Input | Flax, ms | Accelerated, ms | jaxconv, ms | Speed-up | To jaxconv |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for network in NETWORKS:
        if options.name.lower() not in network.__name__.lower():
            continue
        steps, times = prepare(network, options.batch, options.size), ([], [], [])
        for _ in range(options.rounds):
            for step, taken in zip(steps, times):
                step()  # A virtual machine has given the pages that it needs back to its host.
                taken += sample(step, options.seconds)
        plain, accelerated, native = map(statistics.median, times)
        shape = "x".join(map(str, network.input_shape(options.batch, options.size)))
        print(
            f"| {network.__name__} | {shape} | {plain:.0f} | {accelerated:.0f} | {native:.0f} "
            f"| {plain / accelerated:.1f}x | {native / accelerated:.2f}x |",
            flush=True,
        )
        jax.clear_caches()


if __name__ == "__main__":
    main()
