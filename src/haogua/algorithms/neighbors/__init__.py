"""Exact nearest-neighbour search, k-nearest neighbours and metric learning."""
