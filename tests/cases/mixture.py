from cases import Case

CASES = {"GaussianMixture": Case({"n_components": 3}, inexact_weights="the starts are drawn", rows_for_threads=6000)}
