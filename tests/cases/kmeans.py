from cases import Case

CASES = {
    "KMeans": Case({"n_clusters": 2, "n_init": 2}, inexact_weights="the starts are drawn", rows_for_threads=32_000)
}
