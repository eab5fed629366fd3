from cases import Case

_CASE = Case(
    inexact_weights="from 30 rows on, some rows are held out and each round draws rows",
    rows_for_threads=40_000,
    sampling={"subsample": 0.7, "n_estimators": 20},
)
CASES = {
    "GradientBoostingClassifier": _CASE,
    "GradientBoostingRegressor": _CASE,
}
