"""Sources, outputs, and the stream between them."""
