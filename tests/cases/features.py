from cases import Case
from cases.preparer import PASSES_CATEGORIES_ON

CASES = {"FeatureBuilder": Case({"products": "all"}, not_applicable=PASSES_CATEGORIES_ON)}
