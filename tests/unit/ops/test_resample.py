"""Interpolation, pixel shuffles and `pad`. `tests/peers` compares them with the peers' own."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxconv as J
from jaxconv import compat, nn
from jaxconv.compat.nn import functional as F
from tests.reference import assert_close, random
from tests.unit.lowerings.test_conformance import channel_first, generated, value_and_gradients


def test_the_two_alignments():
    x = np.array([[[1, 2]]])
    assert J.interpolate(x, 4, mode="linear").tolist() == [[[1, 1.25, 1.75, 2]]]
    assert_close(F.interpolate(x, 4, mode="linear", align_corners=True), [[[1, 4 / 3, 5 / 3, 2]]])
    assert J.interpolate(x, 4, mode="linear", align_mode=1).tolist() == [[[1, 1.5, 2, 2]]]


def linear_matrix(n, out, corners):
    at = np.linspace(0, n - 1, out) if corners else (np.arange(out) + 0.5) * n / out - 0.5
    return np.stack([np.interp(at, np.arange(n), cell) for cell in np.eye(n)], 1)


@pytest.mark.parametrize("lowering", [None, "lax"])
@generated()
def test_linear_modes_and_their_gradients(lowering, rng):
    rank, corners = int(rng.integers(1, 4)), bool(rng.random() < 0.5)
    sizes, outs = rng.integers(1, [300, 40, 12][rank - 1], (2, rank)).tolist()
    x = random(2, int(rng.choice([3, 16])), *sizes)
    y = random(*x.shape[:2], *outs, seed=1)
    mode = ["linear", "bilinear", "trilinear"][rank - 1]
    options = {"size": outs, "mode": mode, "align_corners": corners, "lowering": lowering}
    resize = channel_first(functools.partial(F.interpolate, **options), rank, rng.random() < 0.5)
    want, back = x, y
    for dim, (n, out) in enumerate(zip(sizes, outs), 2):
        matrix = linear_matrix(n, out, corners)
        want = np.moveaxis(np.tensordot(matrix, want, (1, dim)), 0, dim)
        back = np.moveaxis(np.tensordot(matrix, back, (0, dim)), 0, dim)
    got = value_and_gradients(resize, y, x)
    # Positions are float32, as the peers' are.
    assert_close(got[0], want, 1e-5 + 2e-7 * max(sizes))
    assert_close(got[1], back, 1e-5 + 2e-7 * max(sizes))


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"scale_factor": 2},
        {"size": (13, 40), "mode": "bilinear"},
        {"size": (70, 9), "mode": "bicubic", "align_corners": True},
        {"size": (7, 9), "mode": "lanczos", "antialias": True},
    ],
)
def test_a_result_depends_on_its_own_window(options, last, optimised):
    resize = channel_first(functools.partial(F.interpolate, **options), 2, last)
    x, spot = random(1, 8, 30, 30), np.zeros((1, 8, 30, 30), np.float32)
    spot[0, 3, 1, 17] = 1
    y, before = value_and_gradients(resize, resize(x), x)
    reached = np.asarray(resize(spot) != 0)
    assert 0 < reached.mean() < 0.05
    np.testing.assert_array_equal(np.isnan(resize(np.where(spot, np.nan, x))), reached)
    np.testing.assert_array_equal(resize(x + 1e6 * spot)[~reached], resize(x)[~reached])
    after = value_and_gradients(resize, jnp.asarray(y).at[0, 3, 0, 0].set(np.nan), x)[1]
    assert 0 < np.isnan(after).mean() < 0.05 and np.isfinite(after[..., 15:, 15:]).all()
    assert_close(np.where(np.isnan(after), before, after), before)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "bfloat16", "complex64"])
def test_copies_keep_their_dtype(dtype):
    x = np.array([0, 1, 2**24 + 1, 3]).astype(jnp.dtype(dtype)).reshape(1, 1, 2, 2)
    for got, want in [
        (J.interpolate(x, scale_factor=2), x.repeat(2, 2).repeat(2, 3)),
        (J.interpolate(x, (3, 1)), x[:, :, [0, 0, 1], :1]),
        (J.pixel_unshuffle(x, 2), x.reshape(1, 4, 1, 1)),
        (J.pad(x, [1, 0, 0, 0], "circular"), x[..., [1, 0, 1]]),
        (J.pad(x, [1, -1], value=1), np.insert(x[..., :1], 0, 1, 3)),
    ]:
        np.testing.assert_array_equal(got, want, strict=True)
    smooth = jnp.issubdtype(x.dtype, jnp.inexact)
    assert J.interpolate(x, 3, mode="bilinear").dtype == (x.dtype if smooth else np.float32)


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_half_precision_gradients_add_up_in_float32(mode):
    total = jax.grad(lambda x: J.interpolate(x, (32, 128), mode=mode).sum())
    assert total(jnp.ones((1, 1, 1, 1), jnp.bfloat16)) == 4096


def test_lengths_round_down_in_float64():
    x = jax.ShapeDtypeStruct((1, 1, 90, 100), np.float32)
    for function in (J.interpolate, F.interpolate):
        resize = functools.partial(function, scale_factor=(0.7, 2.3))
        assert jax.eval_shape(resize, x).shape == (1, 1, 62, 229)


@pytest.mark.parametrize("function", [J.interpolate, F.interpolate])
@pytest.mark.parametrize(
    ("mode", "scale"),
    [("bilinear", 0.5), ("bicubic", 1.25), ("bilinear", 1.25), ("nearest", 2.125)],
)
@pytest.mark.thorough
def test_symbolic_sizes_keep_the_peers_special_cases(function, mode, scale):
    resize = jax.jit(functools.partial(function, scale_factor=scale, mode=mode))
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("1, 1, h + 1, w + 1"), np.float32)
    exported = jax.export.export(resize)(spec)
    for x in (random(1, 1, 2, 3), random(1, 1, 3, 9)):
        assert_close(exported.call(x), resize(x))


def test_what_gives_the_rank():
    x = random(3, 4, 5)
    assert J.interpolate(x, scale_factor=2).shape == (3, 4, 10)
    for options in [
        {"mode": "bilinear"},
        {"data_format": "nchw"},
        {"scale_factor": np.array([2, 2])},
    ]:
        assert J.interpolate(x, **{"scale_factor": 2} | options).shape == (3, 8, 10)
    assert J.interpolate(x, [7], mode="area", data_format="NWC").shape == (3, 7, 5)
    for layer in (nn.Upsample(6), compat.nn.Upsample(size=6)):
        assert [layer(y).shape for y in (x, x[None])] == [(3, 4, 6), (1, 3, 6, 6)]
    with pytest.raises(ValueError, match="data_format must suit mode='linear'"):
        nn.Upsample(6, mode="linear", data_format="NHWC")
    with pytest.raises(ValueError, match="exactly one of size and scale_factor"):
        nn.Upsample()


def test_shuffles_agree_in_both_layouts():
    x = random(2, 2, 12, 3, 5)
    y = F.pixel_shuffle(x, 2)
    np.testing.assert_array_equal(y[..., 1, 1::2, ::2], x[:, :, 6])
    last = nn.PixelShuffle(2, "NHWC")(np.moveaxis(x, 2, -1))
    np.testing.assert_array_equal(np.moveaxis(last, -1, 2), y)
    np.testing.assert_array_equal(J.pixel_unshuffle(last, 2, "NHWC"), np.moveaxis(x, 2, -1))


def test_a_symbolic_size_must_divide_into_blocks():
    def exported(shape):
        spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), np.float32)
        return jax.export.export(jax.jit(lambda x: J.pixel_unshuffle(x, 2)))(spec)

    x = random(2, 3, 4, 6)
    np.testing.assert_array_equal(exported("b, 3, 2*h, 2*w").call(x), J.pixel_unshuffle(x, 2))
    with pytest.raises(ValueError, match="downscale_factor must divide the height"):
        exported("b, 3, h, w")


def test_which_axes_are_padded():
    x = random(2, 3, 4, 5)
    assert J.pad(x, [1, 0, 0, 2]).shape == F.pad(x, [1, 0, 0, 2]).shape == (2, 3, 6, 6)
    assert J.pad(x, [1, 0, 0, 2], data_format="NHWC").shape == (2, 5, 5, 5)
    assert J.pad(x, [1, 0], data_format="NHWC").shape == (2, 3, 4, 6)
    assert F.pad(x, [1, 0, 0, 0, 0, 2], data_format="NHWC").shape == (2, 3, 5, 7)
    every = [1, 0, 0, 0, 0, 0, 0, 3]
    assert J.pad(x, every).shape == (3, 3, 4, 8)
    assert J.pad(x, every, pad_from_left_axis=False).shape == F.pad(x, every).shape == (5, 3, 4, 6)
    assert F.pad(x[0, 0, 0], np.array([7, 0]), "symmetric").shape == (12,)
    assert F.pad(np.arange(5)[None], (-5, 4), "reflect").tolist() == [[3, 2, 1, 0]]


def test_the_padding_value_may_be_traced():
    total = jax.grad(
        lambda value: J.pad(jnp.ones((1, 1, 2), jnp.bfloat16), [1000, 24], value=value).sum()
    )
    assert total(jnp.bfloat16(0)) == 1024
    with pytest.raises(ValueError, match="value must fit the input's dtype, uint8"):
        F.pad(np.ones(2, np.uint8), (1, 1), value=-1)
    for x, value in [(np.arange(2), 2**31), (jnp.ones(2, np.int8), jnp.array(300))]:
        with pytest.raises(ValueError, match="value must fit"):
            J.pad(x, (1, 1), value=value)


@pytest.mark.parametrize("mode", ["reflect", "circular"])
def test_long_rows_are_padded_like_short_ones(mode, without_halide):
    x = random(2, 3, 5, 70)
    want = np.pad(x, [(0, 0), (0, 0), (1, 2), (0, 4)], mode.replace("circular", "wrap"))
    np.testing.assert_array_equal(F.pad(x, (0, 4, 1, 2), mode), want)
