import numpy as np
import pytest

import haogua as hg
from cases.remarks import remarks


def test_a_fit_refuses_text_and_a_fitted_model_predicts_it(in_partitions):
    X, score = remarks(400)
    table = in_partitions(X.to_pandas().assign(score=score))
    with pytest.raises(hg.InputError, match="is free text"):
        hg.Ridge().fit(table[X.columns], table["score"])
    model = hg.Ridge().fit(X, score)
    np.testing.assert_allclose(model.predict(table[X.columns]).compute(), model.predict(X))


def test_long_levels_that_are_rare_in_each_partition_stay_a_category(in_partitions):
    X, score = remarks(40)
    table = in_partitions([X.to_pandas().assign(score=score)] * 10)
    assert hg.Ridge().fit(table[X.columns], table["score"]).schema_.columns[0].kind == "category"
