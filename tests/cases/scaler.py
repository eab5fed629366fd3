from cases import Case
from cases.preparer import PASSES_CATEGORIES_ON

CASES = {"Scaler": Case(not_applicable=PASSES_CATEGORIES_ON)}
