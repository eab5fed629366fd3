import haogua as hg
from cases import Case

CASES = {
    "VotingClassifier": Case(
        {"estimators": [("tree", hg.DecisionTreeClassifier(max_depth=4)), ("bayes", hg.NaiveBayes())], "voting": "soft"}
    ),
    "VotingRegressor": Case(
        {"estimators": [("tree", hg.DecisionTreeRegressor(max_depth=4)), ("line", hg.Ridge())]},
        absolute_weights="its ridge gets them as they are",
    ),
}
