"""Binning, growing and prediction for all tree models, and single decision trees."""
