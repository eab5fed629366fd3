"""Fitted trees: their layout, prediction and Shapley values."""
