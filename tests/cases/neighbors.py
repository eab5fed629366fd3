from cases import Case

# Unscaled, the days of the contract's date column would drown the others.
CASES = {
    "KNeighborsClassifier": Case({"scale": True, "n_neighbors": "cv"}),
    "KNeighborsRegressor": Case({"scale": True}),
}
