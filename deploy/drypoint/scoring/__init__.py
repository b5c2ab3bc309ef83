"""The BSDS boundary benchmark. Needs the `eval` extra."""
