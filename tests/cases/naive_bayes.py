from cases import Case

CASES = {"MultinomialNB": Case(absolute_weights="they are set against alpha")}
