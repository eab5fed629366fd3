"""Filling, scaling and recoding columns."""
