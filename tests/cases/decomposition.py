from cases import Case

CASES = {
    "PCA": Case({"n_components": 2}, rows_for_threads=60_000),
}
