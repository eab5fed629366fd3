from cases import Case
from cases.preparer import PASSES_CATEGORIES_ON

_SHARED = {"inexact_weights": "the rows are dealt into folds at random", "not_applicable": PASSES_CATEGORIES_ON}
CASES = {
    "LasVegasWrapper": Case({"patience": 3, "cv": 2}, **_SHARED),
    "StepwiseSelector": Case({"n_features_to_select": 2, "cv": 2}, **_SHARED),
}
