"""RBF machines on normal columns and on skewed ones, with 10,000 predictions."""

from sklearn.svm import SVC

import haogua as hg
from benchmarks.accuracy import ACCURACY, fitting_and_predicting
from benchmarks.data import Split, dense, skewed
from benchmarks.harness import HAS_ONEDAL, Contender, Row


def _contenders(data: Split) -> dict[str, Contender]:
    models = {"haogua": hg.SVC(), "scikit-learn": SVC()}
    if HAS_ONEDAL:
        from sklearnex import svm

        models["oneDAL"] = svm.SVC()
    return fitting_and_predicting(models, data._replace(X_test=data.X_test[:10_000], y_test=data.y_test[:10_000]))


ROWS = [
    Row(
        "SVC, dense 20,000 with 10,000 predictions",
        lambda: _contenders(dense("float64").head(20_000)),
        0.6,
        1.5,
        **ACCURACY,
    ),
    Row("SVC, skewed 12,000 × 40 with 10,000 predictions", lambda: _contenders(skewed(False)), 0.6, 1.5, **ACCURACY),
    Row("SVC, the same rows standardised", lambda: _contenders(skewed(True)), 0.6, 1.5, **ACCURACY),
]
