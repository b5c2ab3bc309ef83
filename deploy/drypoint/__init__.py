"""Drypoint."""
