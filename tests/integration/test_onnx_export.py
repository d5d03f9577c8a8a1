"""The way back lets jax2onnx export a network that was written in jaxconv."""

import jax
import numpy as np
import onnxruntime
from jax2onnx import to_onnx

import jaxconv
from examples import imagenet, resnet18


def test_resnet18(optimised):
    weights = imagenet.load_weights(resnet18.REPOSITORY)
    x = imagenet.normalise(imagenet.load_photo(crop=0.95))

    plain = jaxconv.accelerate(lambda x: resnet18.forward(weights, x), lowering="lax")
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        want = jax.jit(resnet18.forward)(weights, x)
        model = to_onnx(plain, [x.shape])
    assert {"Conv", "MaxPool"} <= {node.op_type for node in model.graph.node}

    session = onnxruntime.InferenceSession(model.SerializeToString())
    (logits,) = session.run(None, {session.get_inputs()[0].name: np.asarray(x)})
    print(f"largest difference in logits: {np.abs(logits - want).max():.1e}")
    np.testing.assert_allclose(logits, want, rtol=0, atol=1e-4)
