"""The HiFi-GAN-style decoder of a Piper voice, on its ONNX weights: `python -m examples.piper`.

onnxruntime turns phonemes into the latent, and jaxconv turns that into sound in a WAV file.
"""

import argparse
import json
import time
import wave
from pathlib import Path

import jax
import numpy as np

from examples.backend import JAX
from examples.chunked import Decoder

REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
LATENT, SOUND = "/Mul_7_output_0", "/dec/Tanh_output_0"
PHONEMES = "həlˈoʊ, wˈɜːld! ðɪs vˈɔɪs ɪz mˈeɪd ʌv kˌɑːnvəlˈuːʃənz."  # noqa: RUF001

STRIDES = (8, 8, 4)
RESIDUAL_BLOCKS = ((3, (1, 2)), (5, (2, 6)), (7, (3, 12)))  # Kernel and dilations.


def forward(weights, x, F=JAX):
    """A latent [N, 192, T] to sound [N, 1, 256 * T]."""

    def conv(name, x, dilation=1):
        weight, bias = weights[f"{name}.weight"], weights.get(f"{name}.bias")
        return F.conv1d(x, weight, bias, 1, dilation * (weight.shape[2] // 2), dilation)

    x = conv("conv_pre", x)
    for stage, stride in enumerate(STRIDES):
        weight, bias = weights[f"ups.{stage}.weight"], weights[f"ups.{stage}.bias"]
        x = F.conv_transpose1d(F.leaky_relu(x, 0.1), weight, bias, stride, stride // 2)
        branches = []
        for block, (_, dilations) in enumerate(RESIDUAL_BLOCKS, 3 * stage):
            y = x
            for i, dilation in enumerate(dilations):
                y = y + conv(f"resblocks.{block}.convs.{i}", F.leaky_relu(y, 0.1), dilation)
            branches.append(y)
        x = sum(branches[1:], branches[0]) / len(branches)
    return F.tanh(conv("conv_post", F.leaky_relu(x, 0.01)))


def weight_shapes():
    shapes = {"conv_pre.weight": (256, 192, 7), "conv_pre.bias": (256,)}
    for stage, stride in enumerate(STRIDES):
        width = 128 >> stage
        shapes[f"ups.{stage}.weight"] = (2 * width, width, 2 * stride)
        shapes[f"ups.{stage}.bias"] = (width,)
        for block, (kernel, dilations) in enumerate(RESIDUAL_BLOCKS, 3 * stage):
            for i in range(len(dilations)):
                shapes[f"resblocks.{block}.convs.{i}.weight"] = (width, width, kernel)
                shapes[f"resblocks.{block}.convs.{i}.bias"] = (width,)
    return shapes | {"conv_post.weight": (1, 32, 7)}


def run_onnx(phonemes=PHONEMES):
    """The decoder's weights, its input and output according to onnxruntime, and the sample rate."""
    import onnx
    import onnxruntime
    from huggingface_hub import hf_hub_download

    model = onnx.load(hf_hub_download(REPOSITORY, VOICE))
    config = json.loads(Path(hf_hub_download(REPOSITORY, f"{VOICE}.json")).read_text("utf-8"))
    weights = {
        tensor.name.removeprefix("dec."): onnx.numpy_helper.to_array(tensor)
        for tensor in model.graph.initializer
        if tensor.name.startswith("dec.")
    }
    symbols = ["^", "_", *(s for phoneme in phonemes for s in (phoneme, "_")), "$"]
    ids = np.array([[config["phoneme_id_map"][symbol][0] for symbol in symbols]])
    scales = [config["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]
    feed = {"input": ids, "input_lengths": np.array([ids.size]), "scales": np.float32(scales)}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in (LATENT, SOUND))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return weights, *session.run([LATENT, SOUND], feed), config["audio"]["sample_rate"]


def write_wav(path, sound, rate):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(np.round(np.ravel(sound) * 32767).astype(np.int16).tobytes())


def _stream(weights, latent, frames):
    decoder = Decoder(forward, weights, frames)
    list(decoder(latent))  # Compiles.
    start = time.perf_counter()
    chunks = [(chunk, time.perf_counter() - start) for chunk in decoder(latent)]
    print(
        f"first audio after {1e3 * chunks[0][1]:.0f} ms, and all after {1e3 * chunks[-1][1]:.0f} ms"
    )
    return np.concatenate([chunk for chunk, _ in chunks], -1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", default="piper.wav")
    parser.add_argument("--phonemes", default=PHONEMES, help="IPA, as `espeak-ng --ipa` prints it")
    parser.add_argument("--stream", action="store_true", help="decode in chunks")
    parser.add_argument("--frames", type=int, default=32, help="in a chunk; each is 256 samples")
    options = parser.parse_args()
    weights, latent, expected, rate = run_onnx(options.phonemes)
    sound = jax.jit(forward)(weights, latent)
    if options.stream:
        whole, sound = sound, _stream(weights, latent, options.frames)
        print(f"within {np.abs(sound - whole).max():.1e} of the one-shot audio")
    write_wav(options.output, sound, rate)
    error = np.abs(sound - expected).max()
    print(f"{options.output}: {sound.size / rate:.1f} s, within {error:.1e} of onnxruntime")
