"""Linear models: least squares, penalties, logistic regression and Bayesian regression."""
