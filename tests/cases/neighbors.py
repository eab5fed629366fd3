from cases import Case

# Unscaled, the days of the contract's date column would drown the others.
CASES = {
    "KNeighborsClassifier": Case({"scale": True, "n_neighbors": "cv"}),
    "KNeighborsRegressor": Case({"scale": True}),
    "MetricLearner": Case(
        {"max_iter": 2},
        inexact_weights="a row that is entered twice is its own nearest neighbour",
        rows_for_threads=1500,
    ),
}
