from cases import Case

_CASE = Case(rows_for_threads=1200, sampling={"n_landmarks": 500})
CASES = {"Isomap": _CASE, "LocallyLinearEmbedding": _CASE, "LaplacianEigenmaps": _CASE}
