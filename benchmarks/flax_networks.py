"""Flax networks on channel-last images, built from Flax's own layers or jaxconv's functions."""

from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn

import jaxconv

FLAX = SimpleNamespace(
    conv=lambda features, kernel, stride, padding, groups, bias: nn.Conv(
        features, (kernel, kernel), stride, padding, feature_group_count=groups, use_bias=bias
    ),
    conv_transpose=lambda features, kernel, stride, padding: nn.ConvTranspose(
        features, (kernel, kernel), (stride, stride), kernel - 1 - padding, use_bias=False
    ),
    max_pool=lambda x: nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1))),
)


# These two are named as Flax's are, so that their weights get the same paths.
class Conv(nn.Module):
    features: int
    kernel: int
    stride: int
    padding: int
    groups: int
    bias: bool

    @nn.compact
    def __call__(self, x):
        shape = self.features, x.shape[-1] // self.groups, self.kernel, self.kernel
        weight = self.param("kernel", nn.initializers.zeros, shape)
        bias = self.param("bias", nn.initializers.zeros, shape[:1]) if self.bias else None
        options = {"groups": self.groups, "data_format": "NHWC"}
        return jaxconv.conv2d(x, weight, bias, self.stride, self.padding, **options)


class ConvTranspose(nn.Module):
    features: int
    kernel: int
    stride: int
    padding: int

    @nn.compact
    def __call__(self, x):
        shape = x.shape[-1], self.features, self.kernel, self.kernel
        weight = self.param("kernel", nn.initializers.zeros, shape)
        options = {"stride": self.stride, "padding": self.padding, "data_format": "NHWC"}
        return jaxconv.conv2d_transpose(x, weight, **options)


JAXCONV = SimpleNamespace(
    conv=Conv,
    conv_transpose=ConvTranspose,
    max_pool=lambda x: jaxconv.max_pool2d(x, 3, 2, 1, data_format="NHWC"),
)


def in_jaxconv_layout(tree):
    """Flax's variables, or their gradients, with each kernel as jaxconv's functions take it."""

    def convert(path, x):
        if x.ndim != 4:
            return x
        if "ConvTranspose" in jax.tree_util.keystr(path):
            return jnp.flip(x, (0, 1)).transpose(2, 3, 0, 1)
        return x.transpose(3, 2, 0, 1)

    return jax.tree.map_with_path(convert, tree)


class Network(nn.Module):
    layers: Any

    @staticmethod
    def input_shape(batch, size):
        return batch, size, size, 3

    @nn.nowrap
    def conv_norm(self, x, features, kernel, stride=1, groups=1):
        x = self.layers.conv(features, kernel, stride, kernel // 2, groups, False)(x)
        return nn.BatchNorm(use_running_average=False)(x)


class MobileNetV2(Network):
    @nn.compact
    def __call__(self, x):
        x = nn.relu6(self.conv_norm(x, 32, 3, 2))
        stages = (
            (16, 1, 1),
            (24, 2, 2),
            (32, 3, 2),
            (64, 4, 2),
            (96, 3, 1),
            (160, 3, 2),
            (320, 1, 1),
        )
        for stage, (features, blocks, first_stride) in enumerate(stages):
            for stride in [first_stride] + [1] * (blocks - 1):
                y = nn.relu6(self.conv_norm(x, 6 * x.shape[-1], 1)) if stage else x
                y = nn.relu6(self.conv_norm(y, y.shape[-1], 3, stride, groups=y.shape[-1]))
                y = self.conv_norm(y, features, 1)
                x = x + y if x.shape[-1] == features else y
        return nn.Dense(1000)(nn.relu6(self.conv_norm(x, 1280, 1)).mean((1, 2)))


class ConvNeXt(Network):
    """The tiny one."""

    @nn.compact
    def __call__(self, x):
        conv = self.layers.conv
        x = nn.LayerNorm()(conv(96, 4, 4, 0, 1, True)(x))
        for stage, (features, blocks) in enumerate([(96, 3), (192, 3), (384, 9), (768, 3)]):
            if stage:
                x = conv(features, 2, 2, 0, 1, True)(nn.LayerNorm()(x))
            for block in range(blocks):
                y = nn.LayerNorm()(conv(features, 7, 1, 3, features, True)(x))
                y = nn.Dense(features)(nn.gelu(nn.Dense(4 * features)(y)))
                x += y * self.param(
                    f"scale_{stage}_{block}", nn.initializers.constant(0.1), features
                )
        return nn.Dense(1000)(nn.LayerNorm()(x.mean((1, 2))))


class DCGAN(Network):
    """The generator, of 64x64 images whatever the size."""

    @staticmethod
    def input_shape(batch, size):
        return batch, 1, 1, 100

    @nn.compact
    def __call__(self, x):
        for features, stride, padding in (512, 1, 0), (256, 2, 1), (128, 2, 1), (64, 2, 1):
            x = self.layers.conv_transpose(features, 4, stride, padding)(x)
            x = nn.relu(nn.BatchNorm(use_running_average=False)(x))
        return jnp.tanh(self.layers.conv_transpose(3, 4, 2, 1)(x))


class ResNet18(Network):
    @nn.compact
    def __call__(self, x):
        x = self.layers.max_pool(nn.relu(self.conv_norm(x, 64, 7, 2)))
        for features in 64, 64, 128, 128, 256, 256, 512, 512:
            stride = features // x.shape[-1]
            y = self.conv_norm(nn.relu(self.conv_norm(x, features, 3, stride)), features, 3)
            x = nn.relu(y + (self.conv_norm(x, features, 1, stride) if stride > 1 else x))
        return nn.Dense(1000)(x.mean((1, 2)))


NETWORKS = [MobileNetV2, ConvNeXt, DCGAN, ResNet18]
