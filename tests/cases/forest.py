from cases import Case

_CASE = Case({"n_estimators": 30}, inexact_weights="each tree draws a bootstrap sample")
CASES = {
    "RandomForestClassifier": _CASE,
    "RandomForestRegressor": _CASE,
    "ExtraTreesClassifier": Case({"n_estimators": 30}),
    "ExtraTreesRegressor": Case({"n_estimators": 30}),
}
