"""The networks, and the detector that wraps one with its preprocessing and head."""

import logging

# timm warns that the classifier's weights go unused, which is the point of taking features only.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)
