from cases import Case

_CASE = Case({"n_estimators": 8})
CASES = {"AdaBoostClassifier": _CASE, "AdaBoostRegressor": _CASE}
