"""Latency and throughput of models, precisions and back ends, side by side."""
