from cases import Case

CASES = {
    "MetricLearner": Case(
        {"max_iter": 2},
        inexact_weights="a row that is entered twice is its own nearest neighbour",
        rows_for_threads=1500,
    )
}
