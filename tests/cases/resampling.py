import haogua as hg
from cases import Case

CASES = {
    "ResampledClassifier": Case({"estimator": hg.RandomForestClassifier(30)}, inexact_weights="it draws rows"),
}
