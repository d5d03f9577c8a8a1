"""ResNet-18 on timm's weights, unchanged: `python -m examples.resnet18 [photo]`."""

from examples.backend import JAX
from examples.imagenet import classify, conv_norm, conv_norm_shapes

REPOSITORY = "timm/resnet18.a1_in1k"


def _blocks():
    inputs = 64
    for stage, outputs in enumerate([64, 128, 256, 512], 1):
        for i in range(2):
            yield f"layer{stage}.{i}.", inputs, outputs
            inputs = outputs


def forward(weights, x, F=JAX):
    """Images [N, 3, H, W] to logits [N, 1000]."""
    x = F.max_pool2d(F.relu(conv_norm(weights, "conv1", "bn1", x, F, stride=2)), 3, 2, 1)
    for block, inputs, outputs in _blocks():
        stride = outputs // inputs
        y = F.relu(conv_norm(weights, block + "conv1", block + "bn1", x, F, stride))
        y = conv_norm(weights, block + "conv2", block + "bn2", y, F)
        if stride > 1:
            x = conv_norm(weights, block + "downsample.0", block + "downsample.1", x, F, stride)
        x = F.relu(x + y)
    x = F.adaptive_avg_pool2d(x, 1)
    return F.linear(x.reshape(x.shape[0], -1), weights["fc.weight"], weights["fc.bias"])


def weight_shapes():
    shapes = conv_norm_shapes("conv1", "bn1", 64, 3, 7)
    for block, inputs, outputs in _blocks():
        shapes |= conv_norm_shapes(block + "conv1", block + "bn1", outputs, inputs, 3)
        shapes |= conv_norm_shapes(block + "conv2", block + "bn2", outputs, outputs, 3)
        if outputs > inputs:
            names = block + "downsample.0", block + "downsample.1"
            shapes |= conv_norm_shapes(*names, outputs, inputs, 1)
    return shapes | {"fc.weight": (1000, 512), "fc.bias": (1000,)}


if __name__ == "__main__":
    classify(forward, REPOSITORY, crop=0.95)
