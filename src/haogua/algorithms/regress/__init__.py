"""Regression for inference: maximum likelihood without a penalty, standard errors, tests and diagnostics."""
