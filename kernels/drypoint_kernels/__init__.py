"""CUDA kernels, a NumPy reference beside each, and the TensorRT plugin."""


class CudaError(Exception):
    """CUDA is missing or a call into it failed; the message names the cause."""
