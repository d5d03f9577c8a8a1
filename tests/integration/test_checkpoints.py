"""Real checkpoints from Hugging Face, loaded unchanged."""

import wave

import jax
import numpy as np
import pytest
import torch

import jaxconv
from examples import chunked, imagenet, mobilenet_v2, piper, resnet18

pytestmark = pytest.mark.usefixtures("optimised")


@pytest.mark.parametrize(("network", "crop"), [(mobilenet_v2, 0.875), (resnet18, 0.95)])
def test_classifier_matches_pytorch(network, crop):
    weights = imagenet.load_weights(network.REPOSITORY)
    x = imagenet.normalise(imagenet.load_photo(crop=crop))
    assert {name: value.shape for name, value in weights.items()} == network.weight_shapes()
    plans = jaxconv.explain(network.forward, weights, x, platform="cpu")
    assert all(plan.forward != "lax" for plan in plans if plan.op == "conv")

    logits = jax.jit(network.forward)(weights, x)
    tensors = {name: torch.tensor(value) for name, value in weights.items()}
    want = network.forward(tensors, torch.tensor(x), torch.nn.functional)
    print(f"largest difference in logits: {np.abs(logits - want.numpy()).max():.1e}")
    np.testing.assert_allclose(logits, want, rtol=0, atol=1e-3)
    assert logits.argmax() == 285  # Egyptian cat.


def test_piper_matches_onnxruntime(tmp_path):
    weights, latent, want, rate = piper.run_onnx()
    assert {name: value.shape for name, value in weights.items()} == piper.weight_shapes()
    sound = jax.jit(piper.forward)(weights, latent)
    np.testing.assert_allclose(sound, want, rtol=0, atol=1e-4)
    for frames in (7, 32):
        chunks = list(chunked.Decoder(piper.forward, weights, frames)(latent))
        assert len(chunks) > 2
        np.testing.assert_allclose(np.concatenate(chunks, -1), sound, rtol=0, atol=1e-4)
    piper.write_wav(tmp_path / "speech.wav", sound, rate)
    with wave.open(str(tmp_path / "speech.wav")) as file:
        assert (file.getframerate(), file.getnframes()) == (22050, sound.size)
