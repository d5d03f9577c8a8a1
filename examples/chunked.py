"""Runs a network of 1-d convolutions, such as Piper's decoder, a chunk at a time.

The network's own code is unchanged. Its `F` streams each convolution, and its signals know how far
they lag, so that a sum can line them up.
"""

import dataclasses
import functools

import jax
import numpy as np

from jaxconv import streaming


@dataclasses.dataclass
class Signal:
    samples: jax.Array
    delay: int
    stream: "Stream"

    def map(self, function, *arguments):
        return dataclasses.replace(self, samples=function(self.samples, *arguments))

    def __truediv__(self, number):
        return self.map(jax.numpy.divide, number)

    def __add__(self, other):
        early, late = sorted([self, other], key=lambda signal: signal.delay)
        early = self.stream.step(early, streaming.skip, cells=late.delay - early.delay)
        return late.map(jax.numpy.add, early.samples)


class Stream:
    """The `F` for one chunk. Without `states`, it only collects the initial ones."""

    def __init__(self, states=None, flush=False):
        self.states, self.flush, self.next_states = states, flush, []

    def step(self, x, function, **options):
        step = functools.partial(function, **options, flush=self.flush)
        if self.states is None:
            state = after = streaming.initial_state(step, x.samples, x.delay)
            y, _ = step(x.samples, state)
        else:
            state = self.states[len(self.next_states)]
            y, after = step(x.samples, state)
        self.next_states.append(after)
        return Signal(y, state.delay, self)

    def conv1d(self, x, weight, bias, stride, padding, dilation):
        options = {"stride": stride, "padding": padding, "dilation": dilation}
        return self.step(x, streaming.conv1d, weight=weight, bias=bias, **options)

    def conv_transpose1d(self, x, weight, bias, stride, padding):
        options = {"stride": stride, "padding": padding}
        return self.step(x, streaming.conv1d_transpose, weight=weight, bias=bias, **options)

    def leaky_relu(self, x, slope):
        return x.map(jax.nn.leaky_relu, slope)

    def tanh(self, x):
        return x.map(jax.numpy.tanh)


class Decoder:
    """`forward(weights, x, F)` on chunks of `frames`. All but the last share one compilation."""

    def __init__(self, forward, weights, frames):
        def step(weights, chunk, states, flush):
            stream = Stream(states, flush)
            return forward(weights, Signal(chunk, 0, stream), stream).samples, stream.next_states

        self.weights, self.frames = jax.device_put(weights), frames
        self.step = jax.jit(step, static_argnames="flush")
        self.start = jax.jit(lambda weights, chunk: step(weights, chunk, None, False)[1])

    def __call__(self, x):
        """Yield the result's chunks, without the silence that the lag puts first."""
        states = self.start(self.weights, x[..., : self.frames])
        silence = states[-1].delay
        for at in range(0, x.shape[-1], self.frames):
            last = at + self.frames >= x.shape[-1]
            y, states = self.step(self.weights, x[..., at : at + self.frames], states, flush=last)
            if y.shape[-1] > silence:
                yield np.asarray(y)[..., silence:]
            silence = max(silence - y.shape[-1], 0)
