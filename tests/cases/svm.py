from cases import Case

# Unscaled, the days of the contract's date column would drown the others.
CASES = {
    "SVC": Case(
        {"scale": True, "probability": True}, inexact_weights="SMO stops at a tolerance", rows_for_threads=1500
    ),
    "SVR": Case({"scale": True}, inexact_weights="SMO stops at a tolerance", rows_for_threads=1500),
}
