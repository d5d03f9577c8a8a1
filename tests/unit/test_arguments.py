"""Every public function against each kind of bad input, and each way of writing a good one."""

import inspect
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxconv as J
from jaxconv import compat, nn
from tests.reference import random

KEY = jax.random.key(0)
FUNCTIONS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (nn.functional, compat.nn.functional)
    for name in module.__all__
}


def good_arguments(function):
    """Keywords for a call that works."""
    name, parameters = function.__name__, inspect.signature(function).parameters
    rank = int((re.findall(r"\d", name) or [2])[0])
    folds = name.startswith("fold")
    x = random(2, 8, 7**rank) if folds else random(2, 4, *[8] * rank)
    values = {"x": x, "input": x, "weight": random(4, 4, *[2] * rank), "norm_type": 2}
    values |= {"kernel_size": 2, "kernel_sizes": 2, "indices": np.zeros(x.shape, np.int32)}
    values |= dict.fromkeys(["output_size", "output_sizes"], 8 if folds else 3)
    values |= {"upscale_factor": 2, "downscale_factor": 2, "pad": (1, 2, 0, 1)}
    required = [p.name for p in parameters.values() if p.default is p.empty]
    fractional = {"output_size": 3, "key": KEY} if "fractional" in name else {}
    resized = {"size": (3, 9)} if name == "interpolate" else {}
    return {name: values[name] for name in required} | fractional | resized


def bad_arguments(function):
    """Changes that must each raise, with the argument that the message must name."""
    name, parameters = function.__name__, inspect.signature(function).parameters
    good, first = good_arguments(function), next(iter(parameters))
    for parameter in parameters:
        if re.fullmatch(
            r"(kernel_size|stride|dilation|output_size)s?|size|(up|down)scale_factor", parameter
        ):
            for value in (0, -1, 1.5, "2", True, [2] * 7, [[2]], 2**31, {2}, [2] * 99, KEY):
                yield parameter, {parameter: value}
        elif re.fullmatch(r"paddings?", parameter):
            for value in (-1, "most", 0.5, [1] * 7, [[1, 2, 3]], 2**31):
                yield parameter, {parameter: value}
            if name != "conv1d":
                yield parameter, {parameter: "causal"}
            if not re.fullmatch(r"conv\dd", name):
                yield parameter, {parameter: "full"}
    simple = {
        "groups": [0, -1, 3, 1.0],
        "bias": [random(3), random(1), random(4, 1)],
        "weight": [random(4), good["weight"][..., :0]] if "weight" in good else [],
        "output_padding": [-1, 1],
        "data_format": ["CHW", 0] + [None] * (name not in ("interpolate", "pad")),
        "padding_mode": ["mirror", None, ["reflect"] * 4, ["zeros", 0]],
        "preferred_element_type": ["int32", "float16", "float4_e2m1fn", "text", bool, 3],
        "mode": ["quadratic", None],
        "pad": [1, (1,), (1.0, 1), [1] * 10, [(1, 1)], (-5, -4), (2**31, 0)],
        "value": ["0", [1, 2], 1j],
        "upscale_factor": [3],
        "downscale_factor": [3],
        "align_corners": [True, "yes"],
        "align_mode": [2, True],
        "antialias": [True],
        "recompute_scale_factor": [True],
        "pseudo_random": ["no"],
        "lowering": ["fastest"],
        "precision": ["utmost"],
        "norm_type": [0, float("nan"), "2", 10**400],
        "divisor_override": [0],
        "ceil_mode": ["NCHW"],
        "key": [0, jax.random.split(KEY), np.zeros(2), np.zeros(3, np.uint32)],
        "indices": [np.zeros((2, 4), np.int32)],
    }
    for parameter in simple.keys() & parameters.keys():
        for value in simple[parameter]:
            yield parameter, {parameter: value}
    x = good[first]
    if name == "interpolate":
        for value in (0, -1, 0.01, "2", True, [2] * 7, float("nan"), float("inf"), 2**30):
            yield "scale_factor", {"size": None, "scale_factor": value}
    if name == "pad":  # Constant padding takes any array.
        yield "pad", {first: x[..., :0], "mode": "reflect"}
        return
    yield first, {first: x.ravel()}
    yield first, {first: x[..., :0]}
    if "weight" in good:
        yield first, {first: x[:, :3]}
    if re.fullmatch(r"conv\dd|unfold(\dd)?|(max|avg|lp)_pool\dd", name):
        stride = "strides" if "strides" in parameters else "stride"
        yield first, {first: x[..., :1], stride: 1}  # The kernel is larger than the input.
    if re.fullmatch(r"(max|avg|lp)_pool\dd", name) and "padding" in parameters:
        yield "padding", {"padding": 2}  # A window holds only padding.
    if "transpose" in name:
        yield "padding", {"padding": 5}  # Nothing is left.
    if "fractional" in name:
        yield "output_size", {"kernel_size": 9}
    if name.startswith("fold"):
        yield first, {first: x[..., 1:]}
        yield first, {first: x[:, 1:]}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_bad_input_names_the_function_and_argument(name):
    function = FUNCTIONS[name]
    good = good_arguments(function)
    jax.eval_shape(lambda: function(**good))
    for argument, change in bad_arguments(function):
        with pytest.raises(ValueError, match=rf"^{name}\(\): {argument} must .*; got ."):
            function(**good | change)


class Foreign:
    """Like another framework's tensor: it has a shape and a dtype, and NumPy can read it."""

    def __init__(self, values):
        self.values, self.shape, self.dtype = values, values.shape, "foreign.float32"

    def __array__(self, dtype=None, copy=None):
        return self.values


@pytest.mark.parametrize("name", FUNCTIONS)
def test_what_is_no_array_names_its_argument(name):
    function = FUNCTIONS[name]
    good = good_arguments(function)
    slots = {"x", "input", "weight", "bias", "indices", "_random_samples"}
    for slot in slots.intersection(inspect.signature(function).parameters):
        values = good.get(slot, random(4))
        wrong = [values.tolist(), "same", 1.0, Foreign(values), values.astype(object), KEY]
        for value in wrong + [None] * (slot in good):
            change = {slot: value} | ({"key": None} if slot == "_random_samples" else {})
            with pytest.raises(TypeError, match=rf"^{name}\(\): {slot} must .*; got ."):
                function(**good | change)
    first = next(iter(good))
    with pytest.raises(TypeError, match=rf"{first} must be a JAX or NumPy array; got list"):
        function(**good | {first: good[first].tolist()})


def test_padding_in_the_place_of_the_bias():
    with pytest.raises(TypeError, match=r"conv2d\(\): bias must be a JAX or NumPy array; got str"):
        J.conv2d(random(1, 1, 4, 4), random(1, 1, 3, 3), "same")


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("stride", lambda x, size: J.conv2d(x, random(1, 1, 3, 3), stride=size)),
        ("padding", lambda x, size: J.unfold(x, 3, paddings=[size, size])),
        ("output_size", lambda x, size: J.fractional_max_pool2d(x, size, random_u=0.5)),
        ("kernel_size", lambda x, size: J.max_unpool2d(x, np.zeros(x.shape, np.int32), size)),
        ("kernel_size", lambda x, size: J.fractional_max_pool2d(x, 2, size, key=KEY)),
    ],
)
def test_acceptance_does_not_depend_on_earlier_calls(argument, call):
    x = random(1, 1, 8, 8)
    for good, bad in [((3, 3), (3.0, 3.0)), ((1, 3), (True, 3))]:
        call(x, good)
        with pytest.raises(ValueError, match=f"{argument}s? must"):
            call(x, bad)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_traced_size_must_be_static(name):
    good = good_arguments(FUNCTIONS[name])
    size = next((key for key in good if re.search("size|factor|pad", key)), "stride")
    with pytest.raises(ValueError, match="must be static"):
        jax.jit(lambda n: FUNCTIONS[name](**good | {size: n}))(2)


@pytest.mark.parametrize(
    "name", [name for name in FUNCTIONS if re.search(r"max_(un)?pool[23]", name)]
)
def test_a_mask_that_would_overflow_raises(name):
    function = FUNCTIONS[name]
    good = good_arguments(function)
    first = next(iter(good))
    shape = (1, 1, *[2**16] * 2, *[8] * (good[first].ndim - 4))
    huge = {first: jax.ShapeDtypeStruct(shape, jnp.float32)}
    if "indices" in good:
        huge["indices"] = jax.ShapeDtypeStruct(shape, jnp.int32)
    else:
        good["return_indices"] = True
    with pytest.raises(ValueError, match="int32"):
        jax.eval_shape(lambda huge: function(**good | huge), huge)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.thorough
def test_unbatched_channel_last_input(name):
    function = FUNCTIONS[name]
    good = good_arguments(function)
    first = next(iter(good))
    good |= {key: good[key][:1] for key in (first, "indices") if key in good}
    moved = {key: np.moveaxis(good[key][0], 0, -1) for key in (first, "indices") if key in good}
    layout = inspect.signature(function).parameters["data_format"].default or "NCHW"
    got = function(**good | moved, data_format=f"n{layout[2:]}c")
    np.testing.assert_allclose(np.moveaxis(got, -1, 0), function(**good)[0], atol=1e-5)


def test_spellings_of_a_size_agree():
    x, weight = random(1, 2, 8, 8), random(2, 2, 3, 3)
    want = J.conv2d(x, weight, None, 2, 2, 2)
    for two in (
        np.int64(2),
        [2],
        (2, 2),
        [np.int8(2), jnp.int32(2)],
        np.array([2, 2]),
        [np.array([2]), 2],
        jnp.array(2),
    ):
        np.testing.assert_array_equal(J.conv2d(x, weight, None, two, two, two), want)
        jitted = jax.jit(lambda x, two=two: J.conv2d(x, weight, None, two, two, two, np.int32(1)))
        np.testing.assert_allclose(jitted(x), want, atol=1e-6)


def test_both_spellings_at_once_raise():
    x = random(1, 2, 8)
    for call in (
        lambda: J.max_pool1d(x, input=x, kernel_size=2),
        lambda: J.max_pool1d(x=x, input=x, kernel_size=2),
        lambda: J.max_pool1d(x, 2, return_mask=True, return_indices=True),
        lambda: nn.MaxPool1D(2, None, 0, True, return_indices=True),
        lambda: nn.MaxPool1D(2)(x, input=x),
    ):
        with pytest.raises(TypeError, match="received both"):
            call()


@pytest.mark.parametrize(
    ("call", "other"),
    [
        (lambda: J.avg_pool1d(None, 2, count_include_pad=True), "compat.nn.functional.avg_pool1d"),
        (lambda: compat.nn.AvgPool2d(2, exclusive=True), "nn.AvgPool2D"),
        (lambda: compat.nn.ConvTranspose1d(1, 1, 1, bias_attr=False), "nn.Conv1DTranspose"),
        (
            lambda: compat.nn.functional.conv_transpose2d(None, None, output_size=3),
            "nn.functional.conv2d_transpose",
        ),
    ],
)
def test_the_other_namespaces_keyword_points_there(call, other):
    with pytest.raises(TypeError, match=rf"Did you mean to use jaxconv\.{other}\(\) instead"):
        call()


def test_exclusive_arguments():
    x, key = random(1, 2, 8, 8), jax.random.key(0)
    for both in ({}, {"random_u": 0.5, "key": key}):
        with pytest.raises(ValueError, match="exactly one of random_u and key"):
            J.fractional_avg_pool2d(x, 3, **both)
    with pytest.raises(ValueError, match="exactly one of output_size and output_ratio"):
        compat.nn.functional.fractional_max_pool2d(x, 2, 3, 0.5, key=key)
    with pytest.raises(ValueError, match="output_padding must be 0 when output_size is given"):
        J.conv2d_transpose(x, random(2, 1, 2, 2), stride=2, output_padding=1, output_size=17)
    with pytest.raises(ValueError, match=r"output_size must be from \(16, 16\) to \(17, 17\)"):
        J.conv2d_transpose(x, random(2, 1, 2, 2), stride=2, output_size=18)


def test_an_unsuitable_lowering_lists_the_suitable():
    with pytest.raises(
        ValueError, match=r"suits this call: 'lax', 'slices', 'reshape', 'stack'.*; got 'gather'"
    ):
        J.max_pool1d(random(1, 8), 2, lowering="gather")


def test_a_dilated_window_that_straddles_the_input_raises():
    with pytest.raises(ValueError, match="leave some input in every window"):
        J.max_pool1d(random(1, 1), 2, padding=1, dilation=2)


def test_new_values_do_not_recompile(caplog):
    x, weight = random(1, 2, 9, 9), random(2, 2, 1, 1)

    def calls(u):
        J.fractional_max_pool2d(x, 4, 2, u)
        J.fractional_max_pool2d(x, 4, 2, jnp.float32(u))
        J.conv2d(x, weight, stride=[1, 1], activation=lambda y: y * u)

    calls(0.3)
    with jax.log_compiles():
        calls(0.7)
    assert "Compiling" not in caplog.text


def test_every_public_name_is_shared_and_documented():
    assert all(getattr(J, name) is getattr(nn.functional, name) for name in nn.functional.__all__)
    for module in (J, nn, compat.nn, compat.nn.functional, J.streaming):
        for name in module.__all__:
            public = getattr(module, name)
            assert inspect.ismodule(public) or ">>>" in public.__doc__, name


@pytest.mark.parametrize(
    "module", [nn, nn.functional, compat.nn, compat.nn.functional, J.streaming]
)
def test_help_is_short_and_whole(module):
    for name in set(module.__all__) - {"functional", "State"}:
        public = getattr(module, name)
        call = public.__call__ if inspect.isclass(public) else public
        assert "\nReturns:\n" in call.__doc__ and "\nExamples:\n" in public.__doc__, name
        for documented in (public, call):
            signature = inspect.signature(documented)
            described = re.findall(r"^    (\w+): ", documented.__doc__, re.MULTILINE)
            assert described == [p for p in signature.parameters if p != "self"], name
            assert len(str(signature)) < 300, name
