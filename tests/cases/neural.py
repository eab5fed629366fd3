from cases import Case

_CASE = Case(
    inexact_weights="the rows are shuffled into batches",
    absolute_weights="they are set against alpha",
    sampling={"max_iter": 3, "dropout": 0.2, "batch_norm": True, "early_stopping": True},
)
CASES = {
    "MLPClassifier": _CASE,
    "MLPRegressor": _CASE,
}
