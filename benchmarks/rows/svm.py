"""An RBF machine on 20,000 rows, with 10,000 predictions."""

from sklearn.svm import SVC

import haogua as hg
from benchmarks.accuracy import ACCURACY, fitting_and_predicting
from benchmarks.data import dense
from benchmarks.harness import HAS_ONEDAL, Contender, Row


def _contenders() -> dict[str, Contender]:
    data, models = dense("float64").head(20_000), {"haogua": hg.SVC(), "scikit-learn": SVC()}
    if HAS_ONEDAL:
        from sklearnex import svm

        models["oneDAL"] = svm.SVC()
    return fitting_and_predicting(models, data._replace(X_test=data.X_test[:10_000], y_test=data.y_test[:10_000]))


ROWS = [Row("SVC, dense 20,000 with 10,000 predictions", _contenders, 0.6, 1.5, **ACCURACY)]
