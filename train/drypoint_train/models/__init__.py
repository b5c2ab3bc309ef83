"""The networks, and the detector that wraps one with its preprocessing and head."""
