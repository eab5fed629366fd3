"""A whole model as a `Program`: its inputs, the lowering of each kind, and the outputs that `haogua predict` has."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.base import is_clusterer
from sklearn.utils.validation import check_is_fitted

from haogua.errors import InputError
from haogua.estimators.catalogue import kind_of
from haogua.exporting import operations as op
from haogua.exporting.form import Label, Output, Program
from haogua.exporting.lowering import distances, ensembles, linear, naive_bayes, preprocessing, scorecard, trees
from haogua.exporting.lowering.columns import Answer, Row
from haogua.exporting.lowering.inputs import input_notes, read_inputs
from haogua.phrases import Phrase
from haogua.tables.steps import steps_of


def lower(model: Any) -> Program:
    """Raises `InputError`, which names the model, the setting or the column, for whatever has no lowering."""
    if not (steps := steps_of(model)):
        raise InputError("export.kind", model=type(model).__name__)
    _lowering(steps[-1], _PREDICTORS)
    for step in steps[:-1]:
        _lowering(step, _STEPS)
    inputs, row = read_inputs(model)
    last, answer = steps[-1], _answer(model, row)
    if is_clusterer(last):
        outputs = [Output("cluster", answer.code, tuple(range(last.n_clusters_)))]
    elif labels := last.learned_.target.labels:
        outputs = [Output("prediction", answer.code, tuple(map(_as_label, labels)))]
        outputs += map(Output, (f"probability_{label}" for label in last.classes_), answer.values)
    else:
        outputs = [Output("prediction", answer.values[0])]
    if answer.score is not None:
        outputs.append(Output("score", answer.score, is_whole=True))
    notes = list(answer.notes)
    if getattr(last, "threshold_", None) is not None and answer.score is None:
        notes.append(Phrase("export.threshold", label=str(last.pos_label_), threshold=last.threshold_))
    program = Program(inputs, tuple(outputs), parts=answer.parts).simplified()
    return program._replace(notes=(*notes, *input_notes(model, program.inputs_for("sql"))))


def _as_label(label: object) -> Label:
    return label if isinstance(label, Label) else str(label)


def _answer(model: Any, row: Row) -> Answer:
    *steps, last = steps_of(model)
    for step in steps:
        row = _lowering(step, _STEPS)(step, row)
    answer: Answer = _lowering(last, _PREDICTORS)(last, row)
    if getattr(last, "threshold_", None) is None or answer.score is not None:  # a card's is in points
        return answer
    positive = last.learned_.target.labels.index(last.pos_label_)
    is_positive = op.apply("at_least", answer.values[positive], last.threshold_)
    return answer._replace(decision=op.where(is_positive, positive, 1 - positive))


def _lowering(model: Any, by_kind: dict[str, Callable[..., Any]]) -> Callable[..., Any]:
    kind, name = kind_of(model), type(model).__name__
    if kind is None:
        raise InputError("export.foreign", model=name)
    if kind not in by_kind:
        raise InputError("export.only_a_step" if kind in _STEPS else "export.kind", model=name)
    check_is_fitted(model)
    if model.learned_.other_targets:
        raise InputError("table.several_targets", name=repr(model.learned_.target.name))
    return by_kind[kind]


def _both_tasks(**lowerings: Callable[..., Answer]) -> dict[str, Callable[..., Answer]]:
    return {f"{name}_{task}": own for name, own in lowerings.items() for task in ("classifier", "regressor")}


_PREDICTORS: dict[str, Callable[..., Answer]] = {
    **_both_tasks(cart=trees.cart, forest=trees.forest, extra_trees=trees.forest, boosting=trees.boosting),
    **dict.fromkeys(["id3_classifier", "c45_classifier"], trees.multiway),
    **dict.fromkeys(["linear_regression", "ridge", "lasso", "elastic_net"], linear.regression),
    **dict.fromkeys(["poisson_regressor", "gamma_regressor", "tweedie_regressor"], linear.glm),
    **_both_tasks(mlp=linear.network, knn=distances.neighbours),
    "bayesian_linear_regression": linear.regression,
    "logistic_regression": linear.logistic,
    "scorecard": scorecard.scorecard,
    "perceptron": linear.perceptron,
    "lda": linear.lda,
    "naive_bayes": naive_bayes.naive_bayes,
    "multinomial_nb": naive_bayes.multinomial,
    "svm_classifier": distances.svc,
    "svm_regressor": distances.svr,
    "kmeans": distances.kmeans,
    **_both_tasks(
        auto=partial(ensembles.auto, lower=_answer),
        adaboost=partial(ensembles.adaboost, lower=_answer),
        bagging=partial(ensembles.bagging, lower=_answer),
        engineered=partial(ensembles.engineered, lower=_answer),
        voting=partial(ensembles.voting, lower=_answer),
    ),
    "hurdle_regressor": partial(ensembles.hurdle, lower=_answer),
    "resampled_classifier": partial(ensembles.resampled, lower=_answer),
}
_SELECTORS = ("embedded_selector", "select_from_model", "rfe", "relief", "las_vegas_wrapper", "stepwise_selector")
_STEPS: dict[str, Callable[..., Row]] = {
    **dict.fromkeys(_SELECTORS, preprocessing.selector),
    "imputer": preprocessing.imputer,
    "scaler": preprocessing.scaler,
    "outlier_smoother": preprocessing.outlier_smoother,
    "discretizer": preprocessing.discretizer,
    "feature_builder": preprocessing.feature_builder,
    "pca": preprocessing.pca,
}
