"""Folds, scores and comparisons, for any estimator."""
