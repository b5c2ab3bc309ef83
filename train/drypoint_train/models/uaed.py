"""The UAED paper's network: one encoder, two independent decoders and heads (its equation 1)."""

import segmentation_models_pytorch as smp
from torch import Tensor, nn
from torch.nn import functional

from drypoint.errors import DrypointError

from ..recipe import ModelRecipe
from .prediction import Prediction


class UaedNetwork(nn.Module):
    def __init__(self, recipe: ModelRecipe, pretrained: bool) -> None:
        super().__init__()
        architecture = smp.UnetPlusPlus if recipe.decoder == "unet++" else smp.Unet
        try:
            branches = [
                architecture(
                    recipe.encoder,
                    encoder_depth=len(recipe.widths),
                    encoder_weights="imagenet" if pretrained and not branch else None,
                    decoder_channels=recipe.widths[::-1],
                )
                for branch in range(1 + recipe.uncertainty)
            ]
        except (KeyError, ValueError) as error:
            raise DrypointError(f"Cannot put a {recipe.decoder} on '{recipe.encoder}': {str(error)[:120]}") from error
        self.multiple = 2 ** len(recipe.widths)
        self.encoder = branches[0].encoder
        self.decoders = nn.ModuleList(nn.Sequential(one.decoder, one.segmentation_head) for one in branches)

    def forward(self, picture: Tensor, strength: Tensor) -> Prediction:
        features = self.encoder(picture)
        mu, *spread = (decoder(features).float() for decoder in self.decoders)
        return Prediction(mu, functional.softplus(spread[0]) if spread else None)
