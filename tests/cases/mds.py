from cases import Case

CASES = {"MDS": Case({"max_iter": 5}, rows_for_threads=700)}
