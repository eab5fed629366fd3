"""Manifold learning."""
