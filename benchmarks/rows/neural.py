"""A network of 100 units, trained for 20 epochs on 50,000 rows."""

import warnings

from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

import haogua as hg
from benchmarks.accuracy import ACCURACY, fitting_and_predicting
from benchmarks.data import fashion
from benchmarks.harness import Contender, Row


def _contenders() -> dict[str, Contender]:
    warnings.simplefilter("ignore", ConvergenceWarning)
    models = {
        "haogua": hg.MLPClassifier(100, max_iter=20, random_state=0),
        "scikit-learn": MLPClassifier(100, max_iter=20, random_state=0),
    }
    return fitting_and_predicting(models, fashion().head(50_000))


ROWS = [Row("network, fashion 50,000; 100 units, 20 epochs", _contenders, 1.2, 3, **ACCURACY)]
