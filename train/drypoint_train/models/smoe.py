"""The sMoE paper's U-Net: each skip passes through a Sobel-gated mixture of experts before it is concatenated."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .architecture import ModelRecipe
from .blocks import SpatialMixture, conv_block, mix_skips, upsample
from .encoder import create_encoder
from .prediction import Prediction


def _double_conv(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv_block(inputs, outputs), conv_block(outputs, outputs))


class PlainEncoder(nn.Module):
    """The original U-Net's contracting path, from full size down."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.levels = nn.ModuleList(map(_double_conv, (3, *widths), widths))

    def forward(self, picture: Tensor) -> list[Tensor]:
        features: list[Tensor] = []
        for level in self.levels:
            features.append(level(functional.max_pool2d(features[-1], 2) if features else picture))
        return features


class SmoeNetwork(nn.Module):
    def __init__(self, recipe: ModelRecipe, pretrained: bool) -> None:
        super().__init__()
        widths = recipe.widths
        if recipe.encoder:
            self.encoder, channels, self.strides = create_encoder(recipe.encoder, len(widths), pretrained)
        else:
            self.encoder, channels, self.strides = (
                PlainEncoder(widths),
                list(widths),
                [2**i for i in range(len(widths))],
            )
        self.multiple = self.strides[-1]
        self.mixtures = nn.ModuleList(SpatialMixture(c) for c in channels[:-1] if recipe.mixture)
        self.bottom = _double_conv(channels[-1], widths[-1])
        self.merges = nn.ModuleList(
            _double_conv(c + w, out) for c, w, out in zip(channels, widths[1:], widths, strict=False)
        )
        self.output = nn.Conv2d(widths[0], self.strides[0] ** 2, 1)

    def forward(self, picture: Tensor, strength: Tensor) -> Prediction:
        *skips, deepest = self.encoder(picture)
        skips, gates = mix_skips(self.mixtures, skips, self.strides, strength)
        merged = self.bottom(deepest)
        for merge in reversed(self.merges):
            merged = merge(torch.cat([skips.pop(), upsample(merged)], dim=1))
        return Prediction(functional.pixel_shuffle(self.output(merged).float(), self.strides[0]), gates=gates)
