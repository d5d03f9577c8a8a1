"""Seeded random calls, spelled for jaxconv's Paddle-style functions or for compat."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

FAMILIES = [
    "conv",
    "transpose",
    "unfold",
    "fold",
    "max",
    "avg",
    "lp",
    "adaptive_max",
    "adaptive_avg",
    "fractional",
    "unpool",
]
PER_FAMILY = 92  # Over 1,000 for each peer.


class Call(NamedTuple):
    name: str
    arrays: list  # The leading arguments. Those of floats get gradients.
    options: dict


def draw(family, seed, torch):
    """A call on which the peer has no known fault and no difference listed in docs/porting.md."""
    rng = np.random.default_rng([seed, FAMILIES.index(family)])
    rank = int(
        rng.integers(2 if family == "fractional" else 1, 3 if family == "lp" and not torch else 4)
    )
    rank = 2 if "fold" in family else rank

    def ints(low, high):
        return rng.integers(low, np.add(high, 1), rank).tolist()

    def coin():
        return bool(rng.random() < 0.5)

    def data(*shape):
        return rng.standard_normal(shape, np.float32)

    kernel, stride, dilation = ints(1, [5, 4, 3][rank - 1]), ints(1, 3), ints(1, 2)
    padding = ints(0, np.floor_divide(kernel, 2))
    span = np.multiply(dilation, np.subtract(kernel, 1)) + 1
    sizes = (span + ints(1, [24, 9, 4][rank - 1])).tolist()
    batch, groups, channels, filters = rng.integers(1, 4, 4).tolist()
    x, mask = (
        data(batch, groups * channels, *sizes),
        {"return_indices" if torch else "return_mask": True},
    )
    window = {"kernel_size": kernel, "stride": stride, "padding": padding}

    if family in ("conv", "transpose"):
        options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
        if not torch and coin():
            options["padding"] = [p for pair in zip(padding, ints(0, 1)) for p in pair]
        elif coin() and (not torch or family == "conv"):
            options |= {"padding": "same", "stride" if torch else "dilation": 1}
        bias = data(groups * filters)
        if family == "conv":
            return Call(
                f"conv{rank}d", [x, data(groups * filters, channels, *kernel), bias], options
            )
        if options["padding"] != "same":
            options["output_padding"] = ints(0, np.subtract(stride, 1))
        name = f"conv_transpose{rank}d" if torch else f"conv{rank}d_transpose"
        return Call(name, [x, data(groups * channels, filters, *kernel), bias], options)

    if "fold" in family:
        options = window | {"dilation": dilation}
        if family == "fold":
            count = np.prod((sizes + 2 * np.array(padding) - span) // stride + 1)
            x, options["output_size"] = data(batch, channels * np.prod(kernel), count), sizes
        elif not torch and coin():
            options["padding"] = padding + ints(0, 2)
        return Call(family, [x], options if torch else {f"{k}s": v for k, v in options.items()})

    if "adaptive" in family:
        outs = ints(1, np.add(sizes, 2))
        options = {"output_size": outs[0] if rank == 1 else outs} | (
            mask if "max" in family else {}
        )
        return Call(f"{family}_pool{rank}d", [x], options)

    if family == "fractional":
        options = {
            "output_size": ints(1 if torch else 2, np.maximum(np.subtract(sizes, kernel), 2)),
            **mask,
        }
        if torch:
            samples = rng.random((*x.shape[:2], rank), np.float32)
            samples = np.floor(samples * 10) / 10 if coin() else samples  # Where rounding shows.
            options["output_size"] = np.minimum(
                options["output_size"], np.subtract(sizes, kernel)
            ).tolist()
            options |= {"kernel_size": kernel, "_random_samples": samples}
        else:
            x = data(*x.shape[:2], *np.add(sizes, 2))
            options |= {
                "kernel_size": kernel if coin() else None,
                "random_u": rng.uniform(0.01, 0.99),
            }
        return Call(f"fractional_max_pool{rank}d", [x], options)

    if family == "unpool":
        window["stride"] = np.maximum(stride, kernel).tolist()
        cells = np.prod((np.subtract(sizes, 1)) * window["stride"] + kernel - 2 * np.array(padding))
        x = x if cells >= np.prod(sizes) else x[..., :1]
        window["padding"] = padding if cells >= np.prod(sizes) else 0
        cells = cells if cells >= np.prod(sizes) else np.prod(x.shape[2:])
        count = np.prod(x.shape[2:])
        indices = [rng.permutation(cells)[:count] for _ in range(batch * x.shape[1])]
        return Call(f"max_unpool{rank}d", [x, np.reshape(indices, x.shape)], window)

    if seed % 4 == 0:  # The kernel passes the padded input, by less than the stride.
        padding[-1] *= not (torch and family == "lp")
        kernel[-1] = sizes[-1] + 2 * padding[-1] + int(rng.integers(1, 4))
        stride[-1], dilation[-1] = kernel[-1], 1
        if torch and rank == 3 and family != "max":  # Its 3-d average refuses that.
            kernel[-1] = sizes[-1]
    room = np.add(sizes, 2 * np.array(padding)) - kernel
    # Paddle keeps a last window that starts past the input.
    clean_ceil = (-(-room // stride) * stride < np.add(sizes, padding)).all()
    options = window | {"ceil_mode": coin() and bool(torch or clean_ceil)}
    options["ceil_mode"] |= torch and seed % 4 == 0
    if family == "max":
        options |= mask | ({"dilation": dilation} if torch else {})
    elif family == "avg":
        options["count_include_pad" if torch else "exclusive"] = coin()
        if torch and rank > 1 and coin():
            options["divisor_override"] = int(rng.integers(1, 5))
    else:
        x, options["norm_type"] = np.abs(x) + 0.1, float(rng.choice([1, 2, 2.5, 3]))
        if torch:  # It has no padding.
            del options["padding"]
            options["kernel_size"] = kernel[0] if rank == 1 else kernel
    return Call(f"{family}_pool{rank}d", [x], options)


RESAMPLING_CALLS = 504


def draw_resampling(seed, torch):
    """The same for `interpolate`, which gets two calls in three, the shuffles and `pad`."""
    rng = np.random.default_rng([seed, torch])

    def pick(*options):
        return options[rng.integers(len(options))]

    def data(channels, sizes, layout):
        x = rng.standard_normal((pick(1, 2), channels, *sizes), np.float32)
        return [np.moveaxis(x, 1, -1).copy() if last else x], {
            "data_format": layout
        } if last else {}

    last = not torch and rng.random() < 0.3
    if seed % 6 == 0:
        r, sizes = pick(1, 2, 3), rng.integers(1, 5, 2)
        if rng.random() < 0.5:
            arrays, options = data(pick(1, 3) * r * r, sizes, "NHWC")
            return Call("pixel_shuffle", arrays, options | {"upscale_factor": r})
        arrays, options = data(pick(1, 3), sizes * r, "NHWC")
        return Call("pixel_unshuffle", arrays, options | {"downscale_factor": r})
    if seed % 6 == 1:
        rank, mode = pick(1, 2, 3), pick("constant", "reflect", "replicate", "circular")
        arrays, options = data(3, rng.integers(5, 9, rank), ["NLC", "NHWC", "NDHWC"][rank - 1])
        pairs = pick(rank, *range(1, rank + 3)) if mode == "constant" else rank
        options |= {"mode": mode, "pad": rng.integers(-torch, 3, 2 * pairs).tolist()}
        options["pad"][2 * rank :] = map(abs, options["pad"][2 * rank :])
        if mode == "constant":
            options |= {"value": 1.5} | ({} if torch else {"pad_from_left_axis": pick(True, False)})
        return Call("pad", arrays, options)

    modes = ["nearest", "area", "linear", "bilinear", "bilinear", "bicubic", "bicubic", "trilinear"]
    mode = pick(*modes, *["nearest-exact", "lanczos"] * torch)
    filters, last = mode not in ("nearest", "nearest-exact", "area"), last and mode != "area"
    rank = {"linear": 1, "trilinear": 3}.get(mode, 2) if filters else pick(2, 3, 2 - torch)
    sizes = rng.integers(1, [40, 20, 8][rank - 1], rank).tolist()
    arrays, options = data(pick(1, 2, 8), sizes, ["NWC", "NHWC", "NDHWC"][rank - 1])
    options["mode"] = mode
    if rank == 2 and filters and (mode == "lanczos" or rng.random() < 0.4):
        options["antialias"] = True
    least = 2 if ("antialias" in options if torch else rank == 1) else 1
    if rng.random() < 0.5 or (mode == "area" and not torch):
        options["size"] = [max(pick(1, n, 2 * n, int(rng.integers(1, 30))), least) for n in sizes]
    else:
        recomputes = not last and rng.random() < 0.3
        scales = [pick(1, 2, 0.5, 0.7, 2.3, 1 / 3, rng.uniform(0.2, 3)) for _ in sizes]
        # Where a scale rounds to a factor of 1 or 2, PyTorch's gradient can be of another map.
        whole = [
            torch and not recomputes and int(n * k) in (n, 2 * n) for n, k in zip(sizes, scales)
        ]
        scales = [int(n * k) / n if w else k for n, k, w in zip(sizes, scales, whole)]
        options["scale_factor"] = [float(k if n * k > least else 3) for n, k in zip(sizes, scales)]
        options["recompute_scale_factor"] = recomputes
    if filters and mode != "lanczos":
        options |= {"align_corners": pick(True, False)} | (
            {} if torch else {"align_mode": pick(0, 1)}
        )
    return Call("interpolate", arrays, options)


def cotangent(shape):
    return np.random.default_rng(0).standard_normal(tuple(shape), np.float32)


def run_jaxconv(namespace, call):
    """The values, any mask, and the gradients."""
    floats = [x for x in call.arrays if x.dtype == np.float32]

    def split(*floats):
        result = getattr(namespace, call.name)(*floats, *call.arrays[len(floats) :], **call.options)
        return (result[0], result[1:]) if isinstance(result, tuple) else (result, ())

    @jax.jit
    def step(*floats):
        y, pull_back, mask = jax.vjp(split, *floats, has_aux=True)
        return y, *mask, *pull_back(jnp.asarray(cotangent(y.shape)))

    return step(*floats)


def assert_agree(ours, theirs, call):
    for got, want in zip(ours, theirs, strict=True):
        assert got.shape == want.shape, (call.name, call.options)
        tolerance = 1e-5 * np.abs(want).max() if want.dtype.kind == "f" else 0
        np.testing.assert_allclose(
            got,
            want,
            rtol=0,
            atol=tolerance,
            err_msg=f"{call.name} {call.arrays[0].shape} {call.options}",
        )
