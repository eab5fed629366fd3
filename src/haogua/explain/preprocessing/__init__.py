"""Imputing, scaling and recoding columns."""
