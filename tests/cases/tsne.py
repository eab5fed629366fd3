from cases import Case

CASES = {"TSNE": Case({"max_iter": 6}, inexact_weights="each row draws the noise in its start", rows_for_threads=3500)}
