"""Where a run's data and first weights came from, and so the terms of its model."""

import json
from pathlib import Path
from typing import NamedTuple

from drypoint.errors import DrypointError
from drypoint.labels import Sample
from drypoint.metadata import ModelInfo

from .weights import read_tensors

BSDS_TERMS = "Trained on BSDS500 (Arbelaez, Maire, Fowlkes and Malik): for non-commercial research and education only."
OWN_TERMS = "Subject to the terms of the training data and of any pretrained encoder."
THEN = ", then "


class Origin(NamedTuple):
    data: str
    licence: str
    pretrained: bool
    """A recipe's frozen layers and statistics apply only to an encoder that has already learned."""

    @classmethod
    def of_data(cls, name: str, samples: list[Sample], pretrained: bool) -> "Origin":
        bsds = samples[0].labels[0].suffix == ".mat" or "bsds" in name.lower()
        return cls(name, BSDS_TERMS if bsds else OWN_TERMS, pretrained)

    def after(self, earlier: ModelInfo) -> "Origin":
        """A model's data and terms carry over to all that starts from it or is taught by it."""
        stages = self.data.split(THEN)
        repeated = earlier.data.rpartition(THEN)[2] == stages[0]
        licence = earlier.licence if self.licence == OWN_TERMS else self.licence
        return self._replace(data=THEN.join([earlier.data, *stages[repeated:]]), licence=licence)


def read_origin(checkpoint: Path) -> Origin:
    metadata = read_tensors(checkpoint)[1]
    if "origin" not in metadata:
        raise DrypointError(f"{checkpoint} is not a training checkpoint.")
    return Origin(*json.loads(metadata["origin"]))
