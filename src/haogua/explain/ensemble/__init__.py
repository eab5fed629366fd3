"""Ensembles of any estimator, such as bagging, voting and AdaBoost."""
