"""Naive Bayes for categories and numbers together."""
