from cases import Case
from cases.preparer import PASSES_CATEGORIES_ON

CASES = {
    "Imputer": Case(not_applicable=PASSES_CATEGORIES_ON),
    "OutlierSmoother": Case(not_applicable=PASSES_CATEGORIES_ON),
    "Scaler": Case(not_applicable=PASSES_CATEGORIES_ON),
    "FeatureBuilder": Case({"products": "all"}, not_applicable=PASSES_CATEGORIES_ON),
    "Discretizer": Case(not_applicable=PASSES_CATEGORIES_ON),
}
