"""The native namespace against Paddle itself, which runs in a child process since it can crash."""

import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from jaxconv import nn
from tests.peers import cases
from tests.peers.signatures import assert_same_signature, parameters

OURS_ALONE = {"fractional_avg_pool2d", "fractional_avg_pool3d", "lp_pool3d"}
OURS_ALONE |= {"FractionalAvgPool2D", "FractionalAvgPool3D", "LPPool3D", "functional"}
OURS_ALONE |= {"unfold1d", "unfold3d", "fold1d", "fold3d"}


@pytest.fixture(scope="module")
def in_child():
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, warnings.simplefilter, ("ignore",)) as child:
        yield lambda function, *arguments: child.submit(function, *arguments).result(timeout=120)


def run_paddle(call):
    import paddle

    arrays = [paddle.to_tensor(x, stop_gradient=x.dtype != np.float32) for x in call.arrays]
    result = getattr(paddle.nn.functional, call.name)(*arrays, **call.options)
    y, *mask = result if isinstance(result, tuple | list) else [result]
    floats = [x for x in arrays if not x.stop_gradient]
    gradients = paddle.grad(y, floats, paddle.to_tensor(cases.cotangent(y.shape)))
    return [x.numpy() for x in (y, *mask, *gradients)]


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(cases.PER_FAMILY))
@pytest.mark.parametrize("family", cases.FAMILIES)
def test_generated_calls(family, seed, in_child):
    call = cases.draw(family, seed, torch=False)
    cases.assert_agree(cases.run_jaxconv(nn.functional, call), in_child(run_paddle, call), call)


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(cases.RESAMPLING_CALLS))
def test_generated_resampling(seed, in_child):
    call = cases.draw_resampling(seed, torch=False)
    cases.assert_agree(cases.run_jaxconv(nn.functional, call), in_child(run_paddle, call), call)


def check_signature(name):
    import paddle

    if name.islower():
        assert_same_signature(getattr(nn.functional, name), getattr(paddle.nn.functional, name))
        return
    ours, theirs = getattr(nn, name), getattr(paddle.nn, name)
    layout = next((f for rank, f in zip("123", ["NCL", "NCHW", "NCDHW"]) if rank in name), "NCHW")
    assert_same_signature(ours.__init__, theirs.__init__, None if name == "Upsample" else layout)
    assert parameters(ours.__call__)[1:] == parameters(theirs.forward)[1:]


@pytest.mark.parametrize("name", sorted({*nn.__all__, *nn.functional.__all__} - OURS_ALONE))
def test_signatures(name, in_child):
    in_child(check_signature, name)


def load_parameter(dtype):
    import paddle

    weight = paddle.to_tensor([[[1.5, -2.0]]], dtype, stop_gradient=False)
    layer = nn.Conv1D(1, 1, 2, weight_attr=np.zeros((1, 1, 2)))
    layer.weight = weight
    return layer.weight.dtype.name, layer.weight.tolist()


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_tensor_loads_into_a_layer(dtype, in_child):
    assert in_child(load_parameter, dtype) == (dtype, [[[1.5, -2.0]]])
