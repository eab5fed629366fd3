"""Describing, cleaning and preparing a table."""
