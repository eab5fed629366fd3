"""Blocks for a model's scores and its inspection on held-out rows."""
