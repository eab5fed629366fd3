import haogua as hg
from cases import Case

_BAGGING = Case({"n_estimators": 5}, inexact_weights="each member draws its rows")
_SCREENS = "the fit that ranks its pairs draws rows"
CASES = {
    "AdaBoostClassifier": Case({"n_estimators": 8}),
    "AdaBoostRegressor": Case({"n_estimators": 8}, inexact_weights="each round draws its rows"),
    "BaggingClassifier": _BAGGING,
    "BaggingRegressor": _BAGGING,
    "VotingClassifier": Case(
        {"estimators": [("tree", hg.DecisionTreeClassifier(max_depth=4)), ("bayes", hg.NaiveBayes())], "voting": "soft"}
    ),
    "VotingRegressor": Case(
        {"estimators": [("tree", hg.DecisionTreeRegressor(max_depth=4)), ("line", hg.Ridge())]},
        absolute_weights="its ridge gets them as they are",
    ),
    "ResampledClassifier": Case({"estimator": hg.RandomForestClassifier(30)}, inexact_weights="it draws rows"),
    "EngineeredClassifier": Case({"estimator": hg.GradientBoostingClassifier(8)}, inexact_weights=_SCREENS),
    "EngineeredRegressor": Case(
        {"estimator": hg.GradientBoostingRegressor(8), "init": hg.LinearRegression()}, inexact_weights=_SCREENS
    ),
    "HurdleRegressor": Case(inexact_weights="its forests draw bootstrap samples"),
}
