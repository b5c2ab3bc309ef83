"""Distillation: a stronger model labels each augmented batch in the annotators' place."""

import math
from pathlib import Path

import torch

from drypoint.errors import DrypointError

from .batches import Batch
from .models.encoder import run_in_bfloat16
from .weights import load_model

BLENDED_SHARE = 0.5


class Teacher:
    def __init__(self, weights: Path, device: torch.device) -> None:
        detector, self.info = load_model(weights)
        loss = self.info.recipe["loss"]
        learned_dissent = self.info.recipe["model"]["family"] == "realtime" and loss["sigma"] == "dissent"
        if not (learned_dissent and self.info.has_sigma) or isinstance(loss["balance"], str):
            raise DrypointError(
                f"{weights.name} cannot teach. A teacher is of the realtime family, and was trained with "
                'sigma = "dissent" and a number for balance, as fast and accurate were.'
            )
        self._detector = detector.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if self.info.recipe["schedule"]["cpu_bfloat16"] and device.type == "cpu":
            run_in_bfloat16(detector.network.encoder)
        # Weighting edges k to 1 multiplies the odds that a network learns by k.
        self._log_balance = math.log(loss["balance"])

    @torch.no_grad()
    def label(self, rgb: torch.Tensor) -> Batch:
        """Blend some pictures with their neighbours, which makes scenes that the teacher has not learned by heart."""
        chance, weight = torch.rand(2, len(rgb), 1, 1, 1, device=rgb.device)
        rgb = torch.lerp(rgb, rgb.roll(1, dims=0), weight * (chance < BLENDED_SHARE))
        with torch.autocast("cuda", enabled=rgb.is_cuda):
            prediction, _ = self._detector(rgb)
        mean = torch.sigmoid(prediction.mu - self._log_balance)
        return Batch(rgb, mean, torch.bernoulli(mean), mean * (1 - mean), torch.sigmoid(-prediction.dissent))
