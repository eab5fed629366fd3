"""Feature scaling: standardisation, min-max scaling and other normalisations."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, get_args

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.preprocessing.scaling import ColumnScale, ScaleMethod, Scaling, learn_scale
from haogua.display.working import Working
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import FLAG, Allowed, one_of, real, whole
from haogua.estimators.preprocessing.base import Preprocessor, TrainingTable, require_columns
from haogua.explain.preprocessing.transformers import explain_scaling
from haogua.phrases import Phrase
from haogua.tables.cells import Cells, PlainCells
from haogua.tables.matched import Matched


def _is_range(value: Any) -> bool:
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    return is_pair and all(map(real("(-inf, inf)").accepts, value)) and bool(value[0] < value[1])


class Scaler(Preprocessor[Scaling]):
    """Puts number columns on one scale. Missing cells stay missing, and other columns pass through.

    Parameters
    ----------
    method : "zscore", "minmax", "decimal", "robust", "log", "sigmoid" or "quantile"
        In turn: to mean 0 and standard deviation 1; to `feature_range`; by a power of ten, to between -1 and 1; by the
        median and the interquartile range; ln(1 + |x|) with the sign of x; the logistic curve of the z-score; and the
        share of the training rows that lie below.
    feature_range : (low, high)
        Where "minmax" puts the training minimum and maximum.
    with_mean : bool
        Whether "zscore", "robust" and "sigmoid" subtract the centre. If not, 0 is the centre.
    n_quantiles : int
        How many points of each distribution "quantile" keeps.
    output_distribution : "uniform" or "normal"
        The distribution that "quantile" gives.
    columns : names, positions or a mask
        The columns to scale. The default is every number column.
    categorical : names, positions or a mask
        Number columns to take as categories, and so to leave alone.
    """

    state_type = Scaling
    _allowed: ClassVar[dict[str, Allowed]] = {
        "method": one_of(*get_args(ScaleMethod)),
        "feature_range": Allowed(_is_range, Phrase("preparation.a_range")),
        "with_mean": FLAG,
        "n_quantiles": whole(2),
        "output_distribution": one_of("uniform", "normal"),
    }
    _needs: ClassVar[dict[str, tuple[str, Allowed]]] = {
        "feature_range": ("method", one_of("minmax")),
        "n_quantiles": ("method", one_of("quantile")),
        "output_distribution": ("method", one_of("quantile")),
    }

    method: ScaleMethod
    feature_range: tuple[float, float]
    with_mean: bool
    n_quantiles: int
    output_distribution: str

    def __init__(
        self,
        method: ScaleMethod = "zscore",
        *,
        feature_range: tuple[float, float] = (0, 1),
        with_mean: bool = True,
        n_quantiles: int = 1000,
        output_distribution: str = "uniform",
        columns: Any = None,
        categorical: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def explain(self) -> Working:
        """Show the formula, and each column's figures and its range before and after."""
        return explain_scaling(self._learned.state, self.schema_)

    @lazy_on_dask
    def inverse_transform(self, X: Any) -> Any:
        """The table in its original units."""
        table = self._match(X)
        return self._rebuilt(X, table, self._each_scaled(table, self._learned.state.backward))

    def _learn(self, sample: TrainingTable) -> Scaling:
        n_quantiles = min(self.n_quantiles, round(sample.weights.sum()))
        columns = sample.number_columns()
        scales = [learn_scale(column, *sample.present(column), self.method, n_quantiles) for column in columns]
        if not self.with_mean and self.method != "minmax":
            scales = [replace(scale, centre=0.0) for scale in scales]
        low, high = map(float, self.feature_range)
        return Scaling(self.method, (low, high), self.output_distribution == "normal", tuple(scales))

    def _check_state(self, learned: Learned[Scaling]) -> None:
        learned.state.check()
        require_columns((scale.column for scale in learned.state.scales), learned.schema, "number")

    def _changed(self, table: Matched) -> dict[int, Cells]:
        return self._each_scaled(table, self._learned.state.forward)

    def _each_scaled(self, table: Matched, convert: Callable[[ColumnScale, Floats], Floats]) -> dict[int, Cells]:
        changed: dict[int, Cells] = {}
        for scale in self._learned.state.scales:
            numbers = table.encoded([scale.column]).values[:, 0]
            scaled = convert(scale, numbers.astype(np.float64, copy=False))
            changed[scale.column] = PlainCells(scaled.astype(numbers.dtype, copy=False))
        return changed
