from cases import Case

_HELD_OUT = "its folds are dealt by rows, and not by weight"
CASES = {
    "AutoClassifier": Case({"candidates": ["naive-bayes", "cart"]}, inexact_weights=_HELD_OUT),
    "AutoRegressor": Case({"candidates": ["ridge", "cart"]}, inexact_weights=_HELD_OUT),
}
