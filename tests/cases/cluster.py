from cases import Case

CASES = {
    "KMeans": Case({"n_clusters": 2, "n_init": 2}, inexact_weights="the starts are drawn", rows_for_threads=32_000),
    "GaussianMixture": Case({"n_components": 3}, inexact_weights="the starts are drawn", rows_for_threads=6000),
    "AgglomerativeClustering": Case(rows_for_threads=1500),
}
