from dataclasses import replace

import numpy as np
import pytest

from haogua.algorithms.data.conformal import held_out_errors


def test_few_errors_give_the_order_statistics_of_split_conformal_prediction():
    errors = np.random.default_rng(0).normal(size=99)
    kept = held_out_errors(np.zeros(99), errors, np.ones(99), errors)
    assert kept.interval(np.array([10.0]), 0.9)[0] == pytest.approx(10 + np.sort(errors)[[4, 94]])
    assert kept.interval(np.array([0.0]), kept.highest_level)[0] == pytest.approx([errors.min(), errors.max()])


def test_weights_count_and_a_target_that_is_never_negative_gets_no_negative_end():
    truth = np.arange(200.0)
    kept = held_out_errors(np.full(200, 100.0), truth, np.where(truth < 100, 1e-9, 1), truth)
    assert kept.interval(np.array([100.0]), 0.8)[0] == pytest.approx([109, 190], abs=1)
    kept = held_out_errors(np.full(200, 100.0), truth, np.ones(200), truth)
    assert kept.interval(np.array([10.0, -200.0]), 0.8) == pytest.approx(np.array([[0, 90], [-281, -120]]), abs=1)


@pytest.mark.parametrize("name", ["scales", "errors", "shares"])
def test_a_damaged_record_is_refused(name):
    kept = held_out_errors(np.zeros(30), np.arange(30.0), np.ones(30), np.arange(30.0))
    kept.check()
    with pytest.raises(ValueError, match="errors"):
        replace(kept, **{name: -getattr(kept, name)}).check()
