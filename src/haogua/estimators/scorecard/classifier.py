"""The credit scorecard."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.utils import Tags

from haogua.algorithms.arrays import Floats, Integers, require
from haogua.algorithms.scorecard.binning import Limits
from haogua.algorithms.scorecard.card import Scale, Scorecard
from haogua.algorithms.scorecard.fit import Selection, fit_scorecard
from haogua.display.working import Working
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.constraints import MONOTONIC_CST
from haogua.estimators.base.estimator import Learned, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import AUTO, FLAG, NONE, Allowed, real, threads_of, whole
from haogua.estimators.base.supervised import Classifier
from haogua.estimators.base.training import Training
from haogua.estimators.scorecard.requests import LISTS_BY_COLUMN, requests_for, warn_of_unmet
from haogua.explain.scorecard.card import explain_score, explain_scorecard
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text, match_levels


class ScorecardClassifier(Classifier[Scorecard]):
    """A credit scorecard: each column's bins have whole-number points, and a row's score is their sum.

    A higher score means less of the positive class, which is called "bad". Probabilities are derived from the score,
    after rounding, so rows with one score have one probability.

    Parameters
    ----------
    base_points, base_odds, points_to_double : float
        A score of `base_points` means odds of `base_odds` good to one bad, and `points_to_double` more doubles them.
    cutoff : int or None
        `predict` gives the bad class to scores under this. By default it gives the more probable class.
    max_bins : int
        The most bins of a column, besides those of missing cells and special codes.
    min_bin_share : float
        The least share of all the rows' weight in each of those bins.
    min_level_share : float
        The levels of a category that have less than this share are pooled before it is binned.
    monotonic : bool
        Whether the bad rate must move one way along a number's bins. The way is chosen from the data.
    monotonic_cst : dict, list or None
        By column: 1 if the probability of `classes_[1]` may only rise with it, -1 if only fall, and 0 for any shape.
    edges : dict or None
        Fixed bins by column: a number's edges, each of which starts a bin, or a list of groups of a category's levels.
        Such a column is left out only if its coefficient has the wrong sign.
    special_codes : dict or None
        By column, a list of values that each get a bin of their own, such as -1 for "no record".
    min_iv : float
        Columns with a lower information value are left out.
    max_correlation : float
        Of two columns whose weights of evidence are more correlated, the one of lower information value is left out.
    sampling_weights : "auto" or bool
        Whether the weights make up for sampling, so that the tests in binning and selection use each class's effective
        sample size. Otherwise they count repeated rows. "auto" takes whole numbers as counts.
    pos_label : label or None
        The bad class. By default it is 1 or True, and among other labels the rarer.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    """

    state_type = Scorecard
    _allowed: ClassVar[dict[str, Allowed]] = {
        "base_points": real("[-1e6, 1e6]"),
        "base_odds": real("[1e-6, 1e6]"),
        "points_to_double": real("[1, 1e6]"),
        "cutoff": NONE | whole(-(10**6), 10**6),
        "max_bins": whole(2, 100),
        "min_bin_share": real("[0, 0.5]"),
        "min_level_share": real("[0, 0.5]"),
        "monotonic": FLAG,
        "monotonic_cst": MONOTONIC_CST,
        "edges": LISTS_BY_COLUMN,
        "special_codes": LISTS_BY_COLUMN,
        "sampling_weights": AUTO | FLAG,
        "min_iv": real("[0, inf)"),
        "max_correlation": real("(0, 1]"),
    }
    _date_style = "calendar"

    base_points: float
    base_odds: float
    points_to_double: float
    cutoff: int | None
    max_bins: int
    min_bin_share: float
    min_level_share: float
    monotonic: bool
    monotonic_cst: Any
    edges: Any
    special_codes: Any
    min_iv: float
    max_correlation: float
    sampling_weights: bool | str
    pos_label: Any
    n_jobs: int | None

    def __init__(
        self,
        *,
        base_points: float = 600,
        base_odds: float = 19,
        points_to_double: float = 50,
        cutoff: int | None = None,
        max_bins: int = 8,
        min_bin_share: float = 0.02,
        min_level_share: float = 0.01,
        monotonic: bool = True,
        monotonic_cst: Any = None,
        edges: Any = None,
        special_codes: Any = None,
        min_iv: float = 0.01,
        max_correlation: float = 0.8,
        sampling_weights: bool | str = "auto",
        pos_label: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    @lazy_on_dask
    def points(self, X: Any) -> Integers:
        """Each row's score: the sum of its points. (`score` is scikit-learn's accuracy.)"""
        return self._learned.state.scores(self._encode(X).values)

    @lazy_on_dask
    def points_lost(self, X: Any) -> Integers:
        """Shape (rows, columns): how many points fewer each cell gets than its column's best bin."""
        card, table = self._learned.state, self._encode(X)
        lost = np.zeros((table.n_rows, self.n_features_in_), np.int64)
        for one, own in zip(card.kept, card.points(table.values).T, strict=True):
            lost[:, self.schema_.features[one.feature].source] += one.points.max() - own
        return lost

    @lazy_on_dask
    def decision_function(self, X: Any) -> Floats:
        """Each row's log odds of `classes_[1]`, from its score."""
        return self._log_odds(self._encode(X))

    def explain(self) -> Working:
        """Show the points of every bin, each column's information value, and why the others were left out."""
        return explain_scorecard(self._learned.state, self.schema_, self._target)

    def explain_prediction(self, row: Any) -> Working:
        """Show the bin and the points of each of one row's cells, and how their sum becomes a probability."""
        table = self._encode_row(row)
        return explain_score(self._learned.state, table, self._predict_proba(table)[0], self._target)

    def set_positive_class(self, label: object) -> Self:
        """Make `label` the bad class, as `pos_label` would have. Rounding anew may move the odds by a point's worth."""
        learned = super().set_positive_class(label)._learned
        if learned.state.bad_class != self._target.positive:
            self.learned_ = replace(learned, state=learned.state.reversed())
        return self

    def _training(self, *arguments: Any, **options: Any) -> Training:
        training = super()._training(*arguments, **options)
        labels = training.target.labels
        if len(labels) > 2:
            raise InputError("scorecard.two_classes", count=len(labels))
        if np.ptp(training.y) == 0:  # the other class has no weight
            raise InputError("table.one_class", label=level_text(labels[int(training.y[0])]))
        if self.pos_label is None:
            return training
        if (positive := match_levels([self.pos_label], labels)[0]) is None:
            raise InputError("evaluation.unknown_positive", label=str(self.pos_label), classes=list(labels))
        return replace(training, target=replace(training.target, positive=positive))

    def _learn(self, training: Training) -> Scorecard:
        schema, bad_class = training.table.schema, int(training.target.positive or 0)
        given = self.edges, self.special_codes, self.monotonic_cst
        requests = requests_for(schema, *given, monotonic=bool(self.monotonic), bad_class=bad_class)
        card = fit_scorecard(
            lambda feature: training.table.lazy_values[:, feature],
            schema.level_counts,
            training.y,
            training.weights,
            bool((training.weights % 1).any() if self.sampling_weights == "auto" else self.sampling_weights),
            bad_class,
            requests,
            Limits(int(self.max_bins), float(self.min_bin_share), float(self.min_level_share)),
            Selection(float(self.min_iv), float(self.max_correlation)),
            Scale(float(self.base_points), float(self.base_odds), float(self.points_to_double)),
            threads_of(self.n_jobs),
        )
        warn_of_unmet(requests, card, schema)
        if not card.kept:
            warn(HaoguaWarning("scorecard.empty"), stacklevel=3)
        return card

    def _keep(self, learned: Learned[Scorecard]) -> Self:
        super()._keep(learned)
        if self.cutoff is None:
            return self
        chance = float(expit(learned.state.scale.log_odds_of_bad(np.array(self.cutoff - 0.5))))
        return self.set_threshold(min(max(chance, 1e-300), 1 - 1e-16))

    def _log_odds(self, table: Encoded) -> Floats:
        card = self._learned.state
        return card.scale.log_odds_of_bad(card.scores(table.values)) * (1 if card.bad_class else -1)

    def _predict_proba(self, table: Encoded) -> Floats:
        return np.asarray(expit(self._log_odds(table)[:, None] * [-1, 1]))

    def _check_state(self, learned: Learned[Scorecard]) -> None:
        require(count_classes(learned) == 2, "classes")
        learned.state.check(learned.schema.level_counts)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
