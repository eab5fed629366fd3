from cases import Case

_CASE = Case({"n_estimators": 5}, inexact_weights="each member draws its rows")
CASES = {"BaggingClassifier": _CASE, "BaggingRegressor": _CASE}
