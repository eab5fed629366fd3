from cases import Case

_SHARED = {"inexact_weights": "SMO stops at a tolerance", "absolute_weights": "they are factors on C"}
# Unscaled, the days of the contract's date column would drown the others.
CASES = {
    "SVC": Case({"scale": True, "probability": True}, rows_for_threads=1500, **_SHARED),
    "SVR": Case({"scale": True}, rows_for_threads=1500, **_SHARED),
}
