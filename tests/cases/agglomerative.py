from cases import Case

CASES = {"AgglomerativeClustering": Case(rows_for_threads=1500)}
