from cases import Case

CASES = {"HurdleRegressor": Case(inexact_weights="its forests draw bootstrap samples")}
