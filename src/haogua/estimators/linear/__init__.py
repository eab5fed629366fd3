"""Least squares, ridge, the lasso, logistic regression and the perceptron."""
