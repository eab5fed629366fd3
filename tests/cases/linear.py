from dataclasses import replace

from cases import Case

CASES = {
    "LinearRegression": Case(rows_for_threads=40_000),
    "Ridge": Case(absolute_weights="they are set against alpha", rows_for_threads=40_000),
    # The default alpha is in the target's units, and leaves nothing of a target between 0 and 1.
    "Lasso": Case({"alpha": 0.01}, rows_for_threads=40_000),
    "ElasticNet": Case({"alpha": 0.01}, rows_for_threads=40_000),
    "LogisticRegression": Case(absolute_weights="they are factors on C", rows_for_threads=40_000),
    "Perceptron": Case({"scale": True, "max_iter": 30}, inexact_weights="it visits the rows one at a time"),
}

# The default alpha flattens a fit to columns of so small a spread.
_GLM = Case({"alpha": 0.001, "scale": True}, rows_for_threads=40_000)
_POSITIVE = {"test_defaults_learn_from_seventeen_rows": "its target has zeros"}
CASES |= {"PoissonRegressor": _GLM, "GammaRegressor": replace(_GLM, not_applicable=_POSITIVE), "TweedieRegressor": _GLM}
