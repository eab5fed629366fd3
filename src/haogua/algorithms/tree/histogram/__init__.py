"""Histograms and split finding, shared by boosting and forests."""
