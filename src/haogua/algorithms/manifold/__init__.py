"""Manifold learning: embeddings that preserve distances or neighbourhoods."""
