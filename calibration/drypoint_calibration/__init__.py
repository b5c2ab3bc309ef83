"""ONNX in; INT8 ONNX and an accuracy verdict out."""
