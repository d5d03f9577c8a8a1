"""MobileNetV2 on timm's weights, unchanged: `python -m examples.mobilenet_v2 [photo]`."""

from examples.backend import JAX
from examples.imagenet import classify, conv_norm, conv_norm_shapes

REPOSITORY = "timm/mobilenetv2_100.ra_in1k"

# The channels, repeats and first stride of each stage of inverted residual blocks.
STAGES = [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]


def _blocks():
    inputs = 16
    for stage, (outputs, repeats, stride) in enumerate(STAGES, 1):
        for i in range(repeats):
            yield f"blocks.{stage}.{i}.", inputs, outputs, 1 if i else stride
            inputs = outputs


def forward(weights, x, F=JAX):
    """Images [N, 3, H, W] to logits [N, 1000]."""

    def layer(block, conv, norm, x, stride=1):
        return conv_norm(weights, block + conv, block + norm, x, F, stride)

    x = F.relu6(layer("", "conv_stem", "bn1", x, 2))
    x = F.relu6(layer("blocks.0.0.", "conv_dw", "bn1", x))
    x = layer("blocks.0.0.", "conv_pw", "bn2", x)
    for block, inputs, outputs, stride in _blocks():
        y = F.relu6(layer(block, "conv_pw", "bn1", x))
        y = F.relu6(layer(block, "conv_dw", "bn2", y, stride))
        y = layer(block, "conv_pwl", "bn3", y)
        x = x + y if inputs == outputs else y
    x = F.adaptive_avg_pool2d(F.relu6(layer("", "conv_head", "bn2", x)), 1)
    return F.linear(
        x.reshape(x.shape[0], -1), weights["classifier.weight"], weights["classifier.bias"]
    )


def weight_shapes():
    shapes = conv_norm_shapes("conv_stem", "bn1", 32, 3, 3)
    shapes |= conv_norm_shapes("blocks.0.0.conv_dw", "blocks.0.0.bn1", 32, 1, 3)
    shapes |= conv_norm_shapes("blocks.0.0.conv_pw", "blocks.0.0.bn2", 16, 32, 1)
    for block, inputs, outputs, _ in _blocks():
        shapes |= conv_norm_shapes(block + "conv_pw", block + "bn1", 6 * inputs, inputs, 1)
        shapes |= conv_norm_shapes(block + "conv_dw", block + "bn2", 6 * inputs, 1, 3)
        shapes |= conv_norm_shapes(block + "conv_pwl", block + "bn3", outputs, 6 * inputs, 1)
    shapes |= conv_norm_shapes("conv_head", "bn2", 1280, 320, 1)
    return shapes | {"classifier.weight": (1000, 1280), "classifier.bias": (1000,)}


if __name__ == "__main__":
    classify(forward, REPOSITORY, crop=0.875)
