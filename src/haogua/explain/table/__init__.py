"""Blocks that describe a table and its drift."""
