"""The UAED paper's network: one encoder, two independent decoders and heads (its equation 1)."""

from typing import Any

import segmentation_models_pytorch as smp
from torch import Tensor, nn
from torch.nn import functional

from drypoint.errors import DrypointError

from .architecture import ModelRecipe
from .prediction import Prediction


def _end_at_half_size(branch: Any, width: int) -> None:
    """Swap the last stage, which is half of a narrow network's cost, for a head that predicts 2x2 pixels at once."""
    blocks = branch.decoder.blocks
    if isinstance(blocks, nn.ModuleDict):
        blocks[f"x_0_{branch.decoder.depth}"] = nn.Identity()
    else:
        del blocks[-1]
    branch.segmentation_head = nn.Sequential(nn.Conv2d(width, 4, 3, padding=1), nn.PixelShuffle(2))


class UaedNetwork(nn.Module):
    def __init__(self, recipe: ModelRecipe, pretrained: bool) -> None:
        super().__init__()
        architecture = smp.UnetPlusPlus if recipe.decoder == "unet++" else smp.Unet
        weights = True if recipe.encoder.startswith("tu-") else "imagenet"
        # smp's decoders always end at full size. Without `full_size` that last stage is built, then left out.
        widths = recipe.widths if recipe.full_size else (1, *recipe.widths)
        try:
            branches = [
                architecture(
                    recipe.encoder,
                    encoder_depth=len(widths),
                    encoder_weights=weights if pretrained and not branch else None,
                    decoder_channels=widths[::-1],
                )
                for branch in range(1 + recipe.uncertainty)
            ]
        except (KeyError, ValueError) as error:
            raise DrypointError(f"Cannot put a {recipe.decoder} on '{recipe.encoder}': {str(error)[:120]}") from error
        self.multiple, self.uncertainty = 2 ** len(widths), recipe.uncertainty
        self.encoder = branches[0].encoder
        if not recipe.full_size:
            for one in branches:
                _end_at_half_size(one, recipe.widths[0])
        self.decoders = nn.ModuleList(nn.Sequential(one.decoder, one.segmentation_head) for one in branches)

    def forward(self, picture: Tensor, strength: Tensor) -> Prediction:
        features = self.encoder(picture)
        mu, *spread = (decoder(features).float() for decoder in self.decoders)
        return Prediction(mu, functional.softplus(spread[0]) if spread else None)
