from cases import Case

CASES = {"LogisticRegression": Case(absolute_weights="they are factors on C", rows_for_threads=40_000)}
