import haogua as hg
from cases import Case
from cases.preparer import PASSES_CATEGORIES_ON

_SHARED = {"inexact_weights": "the rows are dealt into folds at random", "not_applicable": PASSES_CATEGORIES_ON}
CASES = {
    "Relief": Case(rows_for_threads=1500, sampling={"n_samples": 1000}, not_applicable=PASSES_CATEGORIES_ON),
    "EmbeddedSelector": Case(
        inexact_weights="the rows are dealt into folds at random", not_applicable=PASSES_CATEGORIES_ON
    ),
    "SelectFromModel": Case({"estimator": hg.DecisionTreeClassifier(max_depth=4)}, not_applicable=PASSES_CATEGORIES_ON),
    # A penalty would make the ranking depend on the weights' sum.
    "RFE": Case({"estimator": hg.LogisticRegression(C=float("inf"), scale=True)}, not_applicable=PASSES_CATEGORIES_ON),
    "LasVegasWrapper": Case({"patience": 3, "cv": 2}, **_SHARED),
    "StepwiseSelector": Case({"n_features_to_select": 2, "cv": 2}, **_SHARED),
}
