import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import haogua as hg


def test_ratios_and_products_are_missing_where_they_are_undefined():
    builder = hg.FeatureBuilder([("债", "收入")], products="all")
    out = builder.fit_transform(pl.DataFrame({"债": [6, 1, None], "收入": [3, 0, 2]}))
    assert out[:, 2:].to_dict(as_series=False) == {"债/收入": [2, None, None], "债*收入": [18, 0, None]}
    assert builder.explain()["features"]["missing"].to_list() == [2, 1]


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_date_parts_agree_with_polars(zone):
    hours = np.random.default_rng(0).integers(-400_000, 700_000, 3000)
    moments = pl.Series("t", [None, *(dt.datetime(1970, 1, 1) + dt.timedelta(hours=int(each)) for each in hours)])
    table = pl.DataFrame(moments.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else moments)
    t = pl.col("t").dt
    parts = {name: getattr(t, name)() for name in ("year", "quarter", "month", "week", "day", "weekday", "hour")}
    parts |= {"day_of_year": t.ordinal_day(), "weekend": t.weekday() > 5}
    expected = table.with_columns(part.alias(f"t_{name}") for name, part in parts.items())
    assert_frame_equal(hg.FeatureBuilder(date_parts=list(parts)).fit_transform(table), expected, check_dtypes=False)


def test_text_and_too_many_pairs_are_refused():
    with pytest.raises(hg.InputError, match='"城市", which doesn\'t hold numbers'):
        hg.FeatureBuilder([("x", "城市")]).fit(pl.DataFrame({"x": [1], "城市": ["杭州"]}))
    with pytest.raises(hg.InputError, match="19,900 columns"):
        hg.FeatureBuilder("all").fit(np.ones((2, 200)))
