from cases import Case

CASES = {"LogisticRegression": Case(rows_for_threads=40_000)}
