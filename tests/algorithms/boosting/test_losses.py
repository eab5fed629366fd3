import numpy as np
import pytest
from scipy.special import logsumexp, xlogy

from haogua.algorithms.boosting.losses import (
    ABSOLUTE,
    GAMMA,
    LOGISTIC,
    LOSSES,
    POISSON,
    QUANTILE,
    SOFTMAX,
    SQUARED,
    TWEEDIE,
    Loss,
)
from haogua.algorithms.boosting.raw_scores import RawScores
from haogua.algorithms.boosting.round_trees import TREE_INFO
from haogua.algorithms.data.sampling import weighted_quantile
from haogua.algorithms.tree.histogram.fixed_point import Units
from haogua.phrases import Phrase

# Each loss as in the textbook, and the factor from that to the reported metric.
PLAIN = {
    Loss(LOGISTIC): (lambda y, s: np.logaddexp(0, s[0]) - y * s[0], 1),
    Loss(SOFTMAX, 3): (lambda y, s: logsumexp(s, axis=0) - s[y.astype(int), np.arange(len(y))], 1),
    Loss(SQUARED): (lambda y, s: (s[0] - y) ** 2 / 2, 2),
    Loss(ABSOLUTE): (lambda y, s: np.abs(s[0] - y), 1),
    Loss(QUANTILE, quantile=0.8): (lambda y, s: np.maximum(0.8 * (y - s[0]), 0.2 * (s[0] - y)), 1),
    Loss(POISSON): (lambda y, s: np.exp(s[0]) - y * s[0] + xlogy(y, y) - y, 2),
    Loss(GAMMA, power=2.0): (lambda y, s: s[0] - np.log(y) + y / np.exp(s[0]) - 1, 2),
    Loss(TWEEDIE, power=1.3): (
        lambda y, s: y**0.7 / (-0.3 * 0.7) + y * np.exp(s[0]) ** -0.3 / 0.3 + np.exp(s[0]) ** 0.7 / 0.7,
        2,
    ),
}


def test_every_loss_has_a_formula_to_check_against():
    # Huber's reports another metric than the one that it minimises.
    assert {loss.spec.name for loss in PLAIN} | {"huber"} == {spec.name for spec in LOSSES.values()}


@pytest.mark.parametrize("loss", PLAIN)
def test_losses_and_derivatives_match_finite_differences(loss):
    (plain, factor), random = PLAIN[loss], np.random.default_rng(0)
    y, weights = random.integers(max(2, loss.n_scores), size=2500).astype(float), random.uniform(1, 2, 2500)
    y += 0.5 * (loss.code == GAMMA)
    held_out = random.random(2500) < 0.3
    scores = RawScores(loss, y, weights, held_out, 1)
    raw = scores.raw[:] = random.normal(0, 2, scores.raw.shape).round(1) + 0.05
    infos = np.zeros(loss.n_scores, TREE_INFO)
    infos["gradient_unit"] = infos["hessian_unit"] = unit = 2.0**-34
    sums = scores.update_gradients(np.zeros((loss.n_scores, 1)), Units(1.0, 2), infos, 0.0)
    gradients, hessians = scores.quantized[:, ::2] * unit / weights, (scores.quantized[:, 1::2] >> 2) * unit / weights
    for rows, reported in zip((~held_out, held_out), sums[-1, :2], strict=True):
        assert reported == pytest.approx(factor * plain(y, raw)[rows] @ weights[rows], rel=1e-9)
    np.testing.assert_allclose(sums[:-1].T, [gradients**2 @ weights, hessians @ weights, np.abs(gradients) @ weights])
    for score, step in enumerate(1e-3 * np.eye(loss.n_scores)[:, :, None]):
        below, at, above = (plain(y, raw + sign * step) for sign in (-1, 0, 1))
        np.testing.assert_allclose(gradients[score], (above - below) / 2e-3, atol=1e-6, rtol=1e-5)
        if loss.spec.leaf_update is None:
            np.testing.assert_allclose(hessians[score], (above - 2 * at + below) / 1e-6, atol=1e-6, rtol=1e-5)


@pytest.mark.parametrize("code", [-1, len(LOSSES)])
def test_an_unknown_code_is_an_error_in_python_and_in_the_kernel(code):
    with pytest.raises(ValueError, match="unknown loss code"):
        _ = Loss(code).spec
    scores = RawScores(Loss(code), np.ones(3), np.ones(3), np.zeros(3, bool), 1)
    with pytest.raises(ValueError, match="unknown loss code"):
        scores.update_gradients(np.zeros((1, 1)), Units(1.0, 2), np.ones(1, TREE_INFO), 0.0)


@pytest.mark.parametrize("code", LOSSES)
def test_each_record_has_a_kernel_branch_its_phrases_and_a_link_that_inverts(code):
    spec, n_scores = LOSSES[code], 3 if code == SOFTMAX else 1
    scores = RawScores(Loss(code, n_scores), np.ones(3), np.ones(3), np.zeros(3, bool), 1)
    assert np.isfinite(
        scores.update_gradients(np.zeros((n_scores, 1)), Units(1.0, 2), np.ones(n_scores, TREE_INFO), 0.0)
    ).all()
    assert Phrase(f"ensemble.{spec.metric}", power=1.5).say()
    assert spec.accepts_targets(-1.0, 0.0) or Phrase(f"boosting.{spec.name}_target").say()
    means = np.array({LOGISTIC: [0.2, 0.8], SOFTMAX: [0.2, 0.3, 0.5]}.get(code, [0.2]))
    np.testing.assert_allclose(spec.link.inverse(spec.link.forward(means)[None])[0], means)


@pytest.mark.parametrize("quantile", [0.1, 0.25, 0.5, 0.9])
def test_weighted_quantile_is_that_of_repeated_values(quantile):
    values, weights = np.random.default_rng(0).normal(size=10), np.tile([1, 3], 5)
    expected = np.quantile(values.repeat(weights), quantile, method="averaged_inverted_cdf")
    assert weighted_quantile(values, weights * 1.0, quantile) == pytest.approx(expected)
