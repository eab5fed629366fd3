"""What the two boosting estimators share: fitting, with its defaults, and the fitted attributes."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, require
from haogua.algorithms.boosting import defaults
from haogua.algorithms.boosting.backend import BoostingData
from haogua.algorithms.boosting.boosted_trees import BoostedTrees
from haogua.algorithms.boosting.fit import EarlyStopping, Monitor, RoundReport, Scoring, fit_boosted
from haogua.algorithms.boosting.local import LocalData
from haogua.algorithms.boosting.loss_function import BadDerivativesError
from haogua.algorithms.boosting.losses import Loss
from haogua.algorithms.boosting.rounds import BoostingParams, Constraints, DivergedError
from haogua.algorithms.boosting.starting_scores import typical_hessian
from haogua.algorithms.boosting.target_stats import TargetStats, target_stats
from haogua.algorithms.boosting.validation_rows import ValidationTable
from haogua.algorithms.boosting.validation_splits import MAX_ROWS_TO_STRATIFY, RowDependence, ValidationMask
from haogua.algorithms.data.splits import Relations
from haogua.algorithms.tree.binning import bin_like, bin_table
from haogua.algorithms.tree.distributed_binning import BinnedShard, bin_shards
from haogua.algorithms.tree.frequency_weights import has_frequency_weights
from haogua.algorithms.tree.histogram.fixed_point import MAX_ROWS
from haogua.algorithms.tree.model.prediction import sum_trees
from haogua.display.blocks import Block
from haogua.display.working import Working
from haogua.distributed.extra import is_collection
from haogua.distributed.sharding import Sharded, is_partitioned
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.constraints import INTERACTION_CST, MONOTONIC_CST, interaction_sets, monotonic_directions
from haogua.estimators.base.contributions import TreeModel, TreeSum
from haogua.estimators.base.estimator import Distributable, Learned, count_classes
from haogua.estimators.base.groups import grouping_of, grouping_of_shards, groups_of_shards, key_features
from haogua.estimators.base.parameters import AUTO, FLAG, NONE, Allowed, count_of, one_of, real, seed_of, whole
from haogua.estimators.base.supervised import HoldsOutRows
from haogua.estimators.base.training import Training
from haogua.estimators.base.tree_parameters import ROW_COUNT, TREE_PARAMETERS, limit_of, max_features_of
from haogua.estimators.boosting.members import members_of
from haogua.estimators.boosting.reporting import log, round_listener
from haogua.estimators.boosting.rows import GivenRows, check_offsets, training_rows, validation_rows
from haogua.estimators.boosting.scoring import SCORER_NAME, RunScorer, scoring_name
from haogua.explain.base.importances import shares_by_column
from haogua.explain.boosting.gradient_boosting import explain_boosting, offset_notes
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded
from haogua.tables.schema import Schema
from haogua.tables.target import row_offsets

FUNCTION = Allowed(callable, Phrase("boosting.function"))


def _chosen(value: Any, default: Any) -> Any:
    return default if value == "auto" else value


class GradientBoosting(HoldsOutRows[BoostedTrees], TreeModel[BoostedTrees], Distributable[BoostedTrees]):
    state_type = BoostedTrees
    _allowed: ClassVar[dict[str, Allowed]] = {
        **TREE_PARAMETERS,
        "n_estimators": AUTO | whole(1),
        "learning_rate": AUTO | real("(0, inf)"),
        "max_leaf_nodes": AUTO | TREE_PARAMETERS["max_leaf_nodes"],
        "min_samples_leaf": AUTO | ROW_COUNT,
        "subsample": AUTO | real("(0, 1]"),
        "max_features": AUTO | TREE_PARAMETERS["max_features"],
        "l2_regularization": AUTO | real("[0, inf)"),
        "min_split_gain": real("[0, inf)"),
        "monotonic_cst": MONOTONIC_CST,
        "interaction_cst": INTERACTION_CST,
        "early_stopping": AUTO | FLAG,
        "validation_fraction": AUTO | NONE | real("(0, 1)") | whole(1),
        "n_iter_no_change": AUTO | NONE | whole(1),
        "tol": AUTO | real("[0, inf)"),
        "scoring": one_of("loss", None) | SCORER_NAME | FUNCTION,
        "callback": NONE | FUNCTION,
        "warm_start": FLAG,
    }

    n_estimators: int | str
    loss: Any
    learning_rate: float | str
    max_leaf_nodes: int | str | None
    max_depth: int | None
    min_samples_leaf: float | str
    subsample: float | str
    max_features: float | str | None
    l2_regularization: float | str
    min_split_gain: float
    max_bins: int
    monotonic_cst: Any
    interaction_cst: Any
    early_stopping: bool | str
    validation_fraction: float | str | None
    n_iter_no_change: int | str | None
    tol: float | str
    scoring: Any
    callback: Callable[[RoundReport], Any] | None
    warm_start: bool
    verbose: int
    random_state: Any

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        times: Any = None,
        offset: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: Any = None,
    ) -> Self:
        """Learn from a table as it is. A `sample_weight` of 2 means the row twice.

        `offset` is a known term of each row's raw score, such as the log of its exposure. Give it to `predict` too.

        `X_val` and `y_val` judge the rounds, and are never trained on. Without them, early stopping holds out rows of
        `X`: those with one value of `groups` together, and with `times` the later ones. By default the groups are
        found, by a column such as a customer's id, or as duplicates and near-duplicates.
        """
        validation = {"X_val": X_val, "y_val": y_val, "sample_weight_val": sample_weight_val, "offset_val": offset_val}
        given = [name for name, value in {"offset": offset, **validation}.items() if value is not None]
        if is_partitioned(X) and given:
            raise InputError("boosting.not_on_dask", name=given[0])
        if is_partitioned(X) or not (given or callable(self.scoring)):
            return super().fit(X, y, sample_weight, groups=groups, times=times)
        training = self._training(X, y, sample_weight, groups, times, offset)
        if self._earlier and X_val is not None and not is_partitioned(X_val):
            validation["X_val"] = self._as_read(X_val)
        rows = validation_rows(self, training, *validation.values()) if given and given != ["offset"] else None
        return self._keep_for(X, training, self._learn(training, X, rows))

    def explain(self) -> Working:
        """Show the settings, the loss round by round, and which columns the trees rely on."""
        return explain_boosting(self._learned.state, self.schema_, self._target)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the gain of all splits."""
        return shares_by_column(self._learned.state.gain_by_feature, self.schema_)

    @property
    def estimators_(self) -> NDArray[Any]:
        """Each tree as a fitted scikit-learn tree, in shape (rounds, trees in a round). All splits must be numeric."""
        return members_of(self._learned.state, self.schema_)

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the model. With many classes, each round has a tree for each."""
        return self._learned.state.n_rounds

    @property
    def n_iter_(self) -> int:
        """The same as `n_estimators_`."""
        return self.n_estimators_

    @property
    def n_trees_per_iteration_(self) -> int:
        """1, or with more than two classes their number."""
        return len(self._learned.state.start)

    @property
    def max_features_(self) -> int:
        """The number of features that each node considered."""
        return self._learned.state.params.max_features

    @property
    def do_early_stopping_(self) -> bool:
        """Whether early stopping was used."""
        model = self._learned.state
        return len(model.held_out_losses) > 0 if model.stopped_early is None else model.stopped_early

    @property
    def train_score_(self) -> Floats:
        """The training rows' score before the first round and after each: `scoring`, or minus the loss.

        With early stopping it covers all the rounds that were tried, before any refit.
        """
        return self._learned.state.scores[0]

    @property
    def validation_score_(self) -> Floats:
        """As `train_score_`, for the held-out rows or `X_val`. It is empty if there were none."""
        return self._learned.state.scores[1]

    @property
    def is_categorical_(self) -> Flags | None:
        """Which columns were taken as categories, or None if none was."""
        marks = np.array([column.kind == "category" for column in self.schema_.columns])
        return marks if marks.any() else None

    @abstractmethod
    def _loss(self, n_classes: int) -> Loss: ...

    @property
    def _earlier(self) -> BoostedTrees | None:
        """The model that a warm start continues."""
        return self.learned_.state if self._continues() else None

    @property
    def _has_offsets(self) -> bool:
        return self._learned.state.has_offsets

    @property
    def _has_scorer(self) -> bool:
        return not isinstance(self.scoring, str) or self.scoring != "loss"

    def _encode_to_fit(self, X: Any) -> Encoded:
        self._check_values()
        return super()._encode_to_fit(self._encode(X) if self._earlier else X)

    def _learn(self, training: Training, X: Any = None, validation: GivenRows | None = None) -> BoostedTrees:
        """`X` is the table as it was given, for a scorer of the user's."""
        table, weights, n_threads, earlier = training.table, training.weights, self._threads(), self._earlier
        n_classes, given = len(training.target.labels), training_rows(table if X is None else X, training)
        loss, constraints = self._loss(n_classes), self._constraints(table.schema, n_classes)
        if earlier:
            if training.target.labels != self._target.labels:
                raise InputError("boosting.warm_other_classes", classes=self._target.labels)
            if (earlier.loss_code, earlier.has_loss_function) != (loss.code, loss.function is not None):
                raise InputError("boosting.warm_other_loss")
            if earlier.has_offsets and given.offsets is None:
                raise InputError("boosting.warm_without_offset")
            fitted = {"monotonic_cst": earlier.directions, "interaction_cst": earlier.interactions}
            for (name, before), now in zip(fitted.items(), constraints, strict=True):
                if not np.array_equal(np.asarray(before), np.asarray(now)):
                    raise InputError("constraints.changed", name=name)
            if self.n_estimators == earlier.n_rounds:
                return earlier
        binned = bin_table(table.lazy_values, table.schema.level_counts, weights, self.max_bins, n_threads)
        shard = BinnedShard(binned, training.y, weights)

        def dependence() -> RowDependence:
            if table.n_rows <= MAX_ROWS_TO_STRATIFY or training.has_groups_or_times:
                return RowDependence(training.relations)
            return RowDependence(Relations(), key_features(grouping_of(table, training.y, n_classes > 0), table.schema))

        def scorer(mask: ValidationMask) -> RunScorer:
            unbound = RunScorer(self.scoring, loss.spec.link, training.target, earlier, n_threads)
            return unbound.on(given, mask(shard, 0), validation)

        monitor = Monitor()
        if validation:
            _check_targets(loss, validation.y.min(), max(validation.y.max(), training.y.max()))
            own = BinnedShard(
                bin_like(binned, validation.table.lazy_values, n_threads), validation.y, validation.weights
            )
            monitor = Monitor(ValidationTable(own, self._known_scores(validation, loss), n_threads))
        if self._has_scorer:
            monitor = monitor._replace(scoring=Scoring(scoring_name(self.scoring, has_classes=n_classes > 0), scorer))
        rows = LocalData(shard, n_threads, self._known_scores(given, loss))
        model = self._boost(rows, n_classes, constraints, dependence, monitor)
        model = replace(model, has_offsets=given.offsets is not None)
        if earlier and model.split_seed is not None and not earlier.has_held_out_rows_of(model):
            warn(HaoguaWarning("boosting.warm_other_held_out"), stacklevel=4)
        return earlier.followed_by(model) if earlier else model

    def _constraints(self, schema: Schema, n_classes: int) -> Constraints:
        directions = monotonic_directions(self.monotonic_cst, schema, n_classes)
        sets = interaction_sets(self.interaction_cst, schema)
        return Constraints(directions if directions.any() else None, sets if len(sets) else None)

    def _known_scores(self, rows: GivenRows, loss: Loss) -> Floats | None:
        """The rows' raw scores before the first round: their offsets, and on a warm start the fitted model's scores."""
        check_offsets(rows.offsets, loss.n_scores, loss.spec.link.scale)
        offsets = None if rows.offsets is None else rows.offsets[None]
        return self._raw_predictions(rows.table).T + (0.0 if offsets is None else offsets) if self._earlier else offsets

    def _learn_sharded(self, table: Sharded) -> BoostedTrees:
        # Imported here, since setting up their kernels would slow every start.
        from haogua.algorithms.boosting.distributed.driver import DistributedData
        from haogua.algorithms.boosting.distributed.worker import WorkerState

        if self._has_scorer or self._earlier:
            raise InputError("boosting.not_on_dask", name="scoring" if self._has_scorer else "warm_start")
        if table.shards.n_rows > MAX_ROWS:
            raise InputError("distributed.too_many_to_boost", rows=table.shards.n_rows, most=MAX_ROWS)

        def dependence() -> RowDependence:
            grouping = grouping_of_shards(table)
            if table.shards.n_rows <= MAX_ROWS_TO_STRATIFY:
                return RowDependence(Relations(groups_of_shards(table, grouping)))
            return RowDependence(Relations(), key_features(grouping, table.schema))

        constraints = self._constraints(table.schema, table.n_classes)
        # Find the groups now, before boosting occupies the workers.
        found = dependence() if self._stops_early(table.shards.n_rows) else RowDependence(Relations())
        bins, shards = bin_shards(table.shards, table.schema.level_counts, self.max_bins)
        with shards.worker_group(WorkerState, self._threads()) as workers:
            rows = DistributedData(workers, bins, shards.n_rows)
            return self._boost(rows, table.n_classes, constraints, lambda: found, Monitor())

    def _stops_early(self, n_rows: int, *, has_validation: bool = False) -> bool:
        if self.early_stopping != "auto":
            return bool(self.early_stopping)
        if self.n_iter_no_change is None:
            return False
        is_asked = has_validation or self._has_stopping_params()
        return is_asked or (self.n_estimators == "auto" and n_rows >= defaults.MIN_ROWS_TO_HOLD_OUT)

    def _has_stopping_params(self) -> bool:
        params = self.early_stopping, self.validation_fraction, self.n_iter_no_change, self.tol
        return self._has_scorer or any(setting != "auto" for setting in params)

    def _boost(
        self,
        rows: BoostingData,
        n_classes: int,
        constraints: Constraints,
        dependence: Callable[[], RowDependence],
        monitor: Monitor,
    ) -> BoostedTrees:
        stats, loss, earlier = target_stats(rows, n_classes), self._loss(n_classes), self._earlier
        _check_targets(loss, stats.lowest, stats.highest)
        has_validation = monitor.validation is not None
        stops = self._stops_early(rows.n_rows, has_validation=has_validation)
        is_default = not (has_validation or self._has_stopping_params())
        if stops and is_default and not stats.has_even_weights and has_frequency_weights(rows):
            stops = False  # holding out a row of a frequency table would hide a whole outcome
        n_earlier, seed = earlier.n_rounds if earlier else 0, seed_of(self.random_state)
        fraction = self._fraction_to_hold_out(rows.n_rows) if stops and not has_validation else None
        if earlier and fraction:
            if earlier.split_seed is None:
                raise InputError("boosting.warm_saw_all_rows")
            seed = earlier.split_seed
        monitor = monitor._replace(on_round=round_listener(self.callback, self.verbose))
        try:
            loss = loss._replace(hessian_scale=typical_hessian(rows, stats, loss))
            options, min_level_weight, max_rounds = self._settings(rows, stats, loss, stops=stops)
            if max_rounds <= n_earlier:
                raise InputError("boosting.warm_fewer_rounds", fitted=n_earlier, asked=max_rounds)
            patience = _chosen(self.n_iter_no_change, defaults.patience(options[0].learning_rate)) or sys.maxsize
            related = dependence() if fraction else RowDependence(Relations())
            refit = self.early_stopping == "auto" and not self.warm_start
            refit &= self.validation_fraction != "auto" or defaults.needs_refit(
                rows.n_rows, loss, related, has_even_weights=stats.has_even_weights
            )
            stopping = EarlyStopping(fraction, int(patience), _chosen(self.tol, defaults.TOLERANCE), refit, related)
            limits = constraints, min_level_weight, max_rounds - n_earlier, stopping if stops else None
            model = fit_boosted(rows, stats, loss, options, *limits, seed, monitor, n_earlier)
        except DivergedError:
            raise InputError("parameter.diverged") from None
        except BadDerivativesError as error:
            raise InputError(f"boosting.loss_{error.args[0]}", **error.args[1]) from None
        if self.verbose:
            outcome = "boosting.log_refitted" if model.refitted else "boosting.log_kept"
            log(Phrase(outcome, rounds=n_earlier + model.n_rounds))
        return model

    def _fraction_to_hold_out(self, n_rows: int) -> float | None:
        fraction = _chosen(self.validation_fraction, defaults.validation_fraction(n_rows))
        if not isinstance(fraction, Integral):
            return None if fraction is None else float(fraction)
        if int(fraction) >= n_rows:
            raise InputError("boosting.too_many_held_out", count=int(fraction), rows=n_rows)
        return int(fraction) / n_rows

    def _settings(
        self, rows: BoostingData, stats: TargetStats, loss: Loss, *, stops: bool
    ) -> tuple[list[BoostingParams], float, int]:
        """Decide every "auto". Return the settings to try, a category's minimum weight and the most rounds."""
        size, n_features, tunes_rounds = stats.weight, len(rows.bins.is_category), stops and self.n_estimators == "auto"
        # A row is held out whole, so it counts once however much it weighs, as with survey weights.
        n_rows = rows.n_rows if tunes_rounds else size
        suggested = defaults.suggest(n_rows, n_features, loss, tunes_rounds=tunes_rounds)
        if earlier := self._earlier:
            kept = {name: getattr(earlier.params, name) for name in ("learning_rate", "subsample", "max_features")}
            suggested = suggested._replace(**kept, max_rounds=suggested.max_rounds + tunes_rounds * earlier.n_rounds)
        row_weight = size / n_rows
        # A size limit that is left at "auto" must not keep a tree from reaching one that the user gave.
        leaves = _chosen(self.max_leaf_nodes, suggested.max_leaf_nodes if self.max_depth is None else None)
        capacity = n_rows if self.max_leaf_nodes in ("auto", None) else max(1, n_rows // (2 * leaves))
        by_default = [round(min(own, capacity) * row_weight) for own in suggested.leaf_sizes]
        leaf_sizes = list(dict.fromkeys(count_of(_chosen(self.min_samples_leaf, own), size) for own in by_default))
        params = BoostingParams(
            learning_rate=float(_chosen(self.learning_rate, suggested.learning_rate)),
            max_leaf_nodes=limit_of(leaves),
            max_depth=limit_of(self.max_depth),
            min_samples_leaf=leaf_sizes[0],
            subsample=float(_chosen(self.subsample, suggested.subsample)),
            max_features=max_features_of(_chosen(self.max_features, suggested.max_features), n_features),
            l2_regularization=float(_chosen(self.l2_regularization, suggested.l2_regularization * row_weight)),
            min_split_gain=float(self.min_split_gain),
        )
        options = [replace(params, min_samples_leaf=own) for own in leaf_sizes]
        min_level_weight = suggested.min_level_weight * row_weight if self.min_samples_leaf == "auto" else 0.0
        return options, min_level_weight, int(_chosen(self.n_estimators, suggested.max_rounds))

    def _check_state(self, learned: Learned[BoostedTrees]) -> None:
        n_classes = count_classes(learned)
        require(learned.state.loss.is_classification == (n_classes > 0), "loss")
        learned.state.check(learned.schema.level_counts, n_classes if n_classes > 2 else 1)

    def _tree_sum(self) -> TreeSum:
        model = self._learned.state
        return TreeSum(model.trees, model.start, 1, model.loss.link.scale)

    def _contribution_blocks(self, row: Encoded) -> list[Block]:
        return [*super()._contribution_blocks(row), *offset_notes(self._learned.state)]

    def _inverse_link(self, raw: Floats) -> Floats:
        return self._learned.state.loss.link.inverse(raw)

    def _with_offsets(self, X: Any, offset: Any) -> tuple[Encoded, Floats | float]:
        if offset is not None and is_collection(X):
            raise InputError("boosting.not_on_dask", name="offset")
        refuse_other_orders(X=X, offset=offset)
        table, model = self._encode(X), self._learned.state
        offsets = row_offsets(offset, table.n_rows)
        check_offsets(offsets, len(model.start), model.loss.link.scale)
        return table, 0.0 if offsets is None else offsets[:, None]

    def _raw_with_offset(self, X: Any, offset: Any) -> Floats:
        table, offsets = self._with_offsets(X, offset)
        return self._raw_predictions(table) + offsets

    def _staged_raw(self, X: Any, offset: Any) -> Iterator[Floats]:
        (table, offsets), model = self._with_offsets(X, offset), self._learned.state
        raw, zeros, n_threads = model.start, np.zeros_like(model.start), self._threads()
        for number in range(model.n_rounds):
            raw = raw + sum_trees(
                model.trees_of_round(number), table.values, table.schema.level_counts, zeros, n_threads
            )
            yield raw + offsets


def _check_targets(loss: Loss, lowest: float, highest: float) -> None:
    if not loss.spec.accepts_targets(lowest, highest):
        raise InputError(f"boosting.{loss.spec.name}_target")
    if loss.power == 2 and lowest == 0:
        raise InputError("boosting.gamma_target")
