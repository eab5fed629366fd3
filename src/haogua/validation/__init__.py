"""Cross-validation, metrics, significance tests and model inspection, for any estimator."""
