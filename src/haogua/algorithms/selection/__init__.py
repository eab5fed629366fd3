"""Choosing which columns to keep."""
