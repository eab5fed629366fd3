from cases import Case

_CASE = Case(sampling={"max_features": 0.5})
CASES = {
    "DecisionTreeClassifier": _CASE,
    "DecisionTreeRegressor": _CASE,
}
