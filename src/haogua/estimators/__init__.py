"""The scikit-learn protocol around the algorithms."""
