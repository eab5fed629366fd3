"""Exact searches for near rows, and the methods that rest on them."""
