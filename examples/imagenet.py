"""What the two image classifiers share: timm's checkpoints, batch norm and the command line."""

import argparse

import jax
import numpy as np

STATISTICS = ("running_mean", "running_var", "weight", "bias")


def load_weights(repository):
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights = load_file(hf_hub_download(repository, "model.safetensors"))
    return {name: value for name, value in weights.items() if "num_batches_tracked" not in name}


def load_photo(path=None, crop=0.875):
    """The [224, 224, 3] centre of a photo, in [0, 1]. By default, scikit-image's cat."""
    from PIL import Image, ImageOps
    from skimage import data

    photo = ImageOps.exif_transpose(Image.open(path)) if path else Image.fromarray(data.chelsea())
    side = int(224 / crop)
    photo = np.asarray(ImageOps.fit(photo.convert("RGB"), (side, side), Image.Resampling.BICUBIC))
    margin = (side - 224) // 2
    return photo[margin : margin + 224, margin : margin + 224].astype(np.float32) / 255


def normalise(photo):
    """A batch of one, channel-first, scaled as the checkpoints expect."""
    mean, deviation = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
    return ((photo - mean) / deviation).transpose(2, 0, 1)[None]


def conv_norm(weights, conv, norm, x, F, stride=1):
    """A convolution that keeps the size at stride 1, then batch norm."""
    weight = weights[f"{conv}.weight"]
    groups = len(weight) if weight.shape[1] == 1 else 1
    x = F.conv2d(x, weight, None, stride, weight.shape[2] // 2, 1, groups)
    return F.batch_norm(x, *(weights[f"{norm}.{name}"] for name in STATISTICS))


def conv_norm_shapes(conv, norm, filters, channels, kernel):
    shapes = {f"{norm}.{name}": (filters,) for name in STATISTICS}
    return {f"{conv}.weight": (filters, channels, kernel, kernel)} | shapes


def classify(forward, repository, crop):
    parser = argparse.ArgumentParser(description=f"Classify a photo with {repository}.")
    parser.add_argument("photo", nargs="?", help="an image file; by default a cat")
    x = normalise(load_photo(parser.parse_args().photo, crop))
    probabilities = jax.nn.softmax(jax.jit(forward)(load_weights(repository), x)[0])
    for probability, label in zip(*jax.lax.top_k(probabilities, 5)):
        print(f"ImageNet class {label:3}: {probability:.1%}")
