import numpy as np
import polars as pl
import pytest

import haogua as hg


@pytest.mark.parametrize(
    ("name", "target"), [("california_housing", "median_house_value"), ("concrete", "compressive_strength")]
)
def test_the_90_percent_interval_covers_held_out_rows(reference_data, name, target):
    table = pl.read_parquet(reference_data / "tables" / f"{name}.parquet")
    folds, covered = np.random.default_rng(0).permutation(len(table)) % 3, []
    for fold in range(3):
        train, test = table.filter(folds != fold), table.filter(folds == fold)
        model = hg.RandomForestRegressor(random_state=0).fit(train.drop(target), train[target])
        low, high = model.predict_quantiles(test, [0.05, 0.95]).T
        covered.extend((low <= test[target].to_numpy()) & (test[target].to_numpy() <= high))
    assert 0.87 <= np.mean(covered) <= 0.95
