from cases import Case

CASES = {
    "AdaBoostClassifier": Case({"n_estimators": 8}),
    "AdaBoostRegressor": Case({"n_estimators": 8}, inexact_weights="each round draws its rows"),
}
