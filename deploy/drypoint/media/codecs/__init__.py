"""Decoders and encoders: in hardware where that opens, and otherwise in software."""
