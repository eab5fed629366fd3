"""Fitted state and a schema in, blocks out."""
