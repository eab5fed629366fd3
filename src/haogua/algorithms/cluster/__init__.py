"""Clustering, and how good a clustering is."""
