"""Compiling, caching and running kernels on threads."""
