"""Clustering algorithms and their evaluation."""
