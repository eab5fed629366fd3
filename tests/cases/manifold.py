from cases import Case

_GRAPH_MAPS = Case(rows_for_threads=1200, sampling={"n_landmarks": 500})
CASES = {
    "Isomap": _GRAPH_MAPS,
    "LocallyLinearEmbedding": _GRAPH_MAPS,
    "LaplacianEigenmaps": _GRAPH_MAPS,
    "MDS": Case({"max_iter": 5}, rows_for_threads=700),
    "TSNE": Case({"max_iter": 6}, inexact_weights="each row draws the noise in its start", rows_for_threads=3500),
}
