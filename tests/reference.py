"""Slow, plain float64 NumPy versions of the ops. Channel-first and batched; padding is pairs."""

import itertools
import math
from fractions import Fraction

import numpy as np


def wide(x):
    x = np.asarray(x)
    return x.astype(np.complex128 if np.iscomplexobj(x) else np.float64)


def random(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype(dtype)


def assert_close(got, want, tolerance=1e-5):
    """Equal shapes, and a relative error in the 2-norm within the tolerance."""
    got, want = wide(got), wide(want)
    assert got.shape == want.shape
    assert np.linalg.norm(got - want) <= tolerance * np.linalg.norm(want)


def _taps(kernel, outs, stride, dilation):
    """Each tap, and the index of the cells that it reads in the padded input."""
    for tap in np.ndindex(*kernel):
        steps = zip(tap, outs, stride, dilation)
        yield tap, (..., *(slice(t * d, t * d + (o - 1) * s + 1, s) for t, o, s, d in steps))


def patches(x, kernel, stride, pads, dilation):
    """[N, C, taps, *windows]"""
    x = np.pad(wide(x), [(0, 0), (0, 0), *pads])
    outs = [
        (n - d * (k - 1) - 1) // s + 1 for n, k, s, d in zip(x.shape[2:], kernel, stride, dilation)
    ]
    return np.stack([x[cells] for _, cells in _taps(kernel, outs, stride, dilation)], 2)


def overlap_add(columns, sizes, kernel, stride, pads, dilation):
    """The transpose of `patches`."""
    outs = columns.shape[3:]
    room = [
        n + before + o * s + k * d
        for n, (before, _), o, s, k, d in zip(sizes, pads, outs, stride, kernel, dilation)
    ]
    x = np.zeros((*columns.shape[:2], *room), wide(columns).dtype)
    for i, (_, cells) in enumerate(_taps(kernel, outs, stride, dilation)):
        x[cells] += columns[:, :, i]
    return x[..., *(slice(before, before + n) for n, (before, _) in zip(sizes, pads))]


def _grouped(x, groups):
    return x.reshape(len(x), groups, x.shape[1] // groups, *x.shape[2:])


def _flat_weight(weight, groups):
    return wide(weight).reshape(groups, len(weight) // groups, weight.shape[1], -1)


def conv(x, weight, stride, pads, dilation, groups=1):
    columns = _grouped(patches(x, weight.shape[2:], stride, pads, dilation), groups)
    y = np.einsum("ngct...,goct->ngo...", columns, _flat_weight(weight, groups))
    return y.reshape(len(x), len(weight), *y.shape[3:])


def conv_transpose(y, weight, sizes, stride, pads, dilation, groups=1):
    columns = np.einsum(
        "ngo...,goct->ngct...", _grouped(wide(y), groups), _flat_weight(weight, groups)
    )
    columns = columns.reshape(len(y), groups * weight.shape[1], *columns.shape[3:])
    return overlap_add(columns, sizes, weight.shape[2:], stride, pads, dilation)


def conv_weight_grad(x, y, kernel, stride, pads, dilation, groups=1):
    columns = _grouped(patches(x, kernel, stride, pads, dilation), groups)
    columns, y = columns.reshape(*columns.shape[:4], -1), wide(y).reshape(*y.shape[:2], -1)
    weight = np.einsum("ngctl,ngol->goct", columns, _grouped(y, groups))
    return weight.reshape(y.shape[1], -1, *kernel)


def regular_windows(n, k, s, pads, d=1, ceil_mode=False):
    """The input cells of each window along one axis."""
    room = n + sum(pads) - d * (k - 1) - 1
    out = (math.ceil(room / s) if ceil_mode else room // s) + 1
    out -= ceil_mode and (out - 1) * s >= n + pads[0]
    taps = [[i * s + t * d - pads[0] for t in range(k)] for i in range(out)]
    return [[cell for cell in window if 0 <= cell < n] for window in taps]


def adaptive_windows(n, out):
    return [list(range(i * n // out, math.ceil((i + 1) * n / out))) for i in range(out)]


def fractional_windows(n, out, kernel, u):
    """In float64 for a float `u`, and exactly for a Fraction."""
    number = Fraction if isinstance(u, Fraction) else float
    if kernel is None:
        a = number(n) / out
        v = u * min((n // out + 2) / a - 1, (n + 1 - n // out) / a - (out - 1))
    else:
        a, v = number(n - kernel) / max(out - 1, 1), u
    edges = [int((i + v) * a) - int(v * a) for i in range(out + 1)]
    stops = edges[1:] if kernel is None else [edge + kernel for edge in edges]
    return [list(range(start, min(stop, n))) for start, stop in zip(edges[:-1], stops)]


def _each_window(x, windows):
    """Each window's position, and the flat indices of its cells."""
    for at in np.ndindex(*map(len, windows)):
        cells = itertools.product(*(axis[i] for axis, i in zip(windows, at)))
        yield at, np.ravel_multi_index(np.transpose(list(cells)), x.shape[2:])


def max_pool(x, windows):
    """The values and the mask. `argmax` takes the first maximum, or the first NaN."""
    planes = wide(x).reshape(*x.shape[:2], math.prod(x.shape[2:]))
    mask = np.empty((*x.shape[:2], *map(len, windows)), np.int32)
    for at, cells in _each_window(x, windows):
        mask[:, :, *at] = cells[planes[..., cells].argmax(-1)]
    flat = mask.reshape(*x.shape[:2], math.prod(mask.shape[2:]))
    return np.take_along_axis(planes, flat, -1).reshape(mask.shape), mask


def max_pool_grad(x, mask, y):
    grad = np.zeros((*x.shape[:2], math.prod(x.shape[2:])))
    for plane in np.ndindex(*x.shape[:2]):
        np.add.at(grad[plane], mask[plane].ravel(), wide(y)[plane].ravel())
    return grad.reshape(x.shape)


def avg_pool(x, windows):
    planes, y = wide(x).reshape(*x.shape[:2], -1), np.empty((*x.shape[:2], *map(len, windows)))
    for at, cells in _each_window(x, windows):
        y[:, :, *at] = planes[..., cells].mean(-1)
    return y


def avg_pool_grad(x, windows, y):
    grad = np.zeros((*x.shape[:2], math.prod(x.shape[2:])))
    for at, cells in _each_window(x, windows):
        grad[..., cells] += wide(y)[:, :, *at, None] / len(cells)
    return grad.reshape(x.shape)
