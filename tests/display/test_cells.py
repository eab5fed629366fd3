import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from haogua.display.blocks import Grid, GridColumn
from haogua.display.cells import round_alike, shown_columns


@pytest.mark.parametrize(
    ("values", "style", "expected"),
    [
        (np.array([1999.0, 2024.0]), "plain", ["1999", "2024"]),
        ([12, 1234567], "plain", ["12", "1,234,567"]),
        ([2**63 + 1], "plain", ["9,223,372,036,854,775,809"]),
        ([0.998, 0.38059, 1.0], "plain", ["0.998", "0.381", "1.000"]),
        ([19.5, 3.25], "plain", ["19.50", "3.25"]),
        (np.array([0.1, 0.25], np.float32), "plain", ["0.10", "0.25"]),
        ([1200.123, 300.0, 2e-7], "plain", ["1200", "300", "2e-07"]),
        ([-0.0, None, math.nan, math.inf, -math.inf], "plain", ["0", "", "", "∞", "-∞"]),
        ([1e300, 1.5], "plain", ["1.000e+300", "1.5"]),
        ([0, 0.0001, 0.5, 0.9999, 1], "percent", ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]),
        ([25000.4, 0.123456, 7], "mixed", ["25,000", "0.1235", "7"]),
        (np.array([True, False]), "plain", ["yes", "no"]),
        (np.array(["2024-05-06T07:08", "NaT"], "M8[ns]"), "plain", ["2024-05-06 07:08:00", ""]),
    ],
)
def test_a_column_reads_as_expected(values, style, expected):
    assert shown_columns(Grid("key", "", [GridColumn("x", "x", values, style)]), "en")[0].texts == expected


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e300, max_value=1e300), min_size=1))
def test_rounding_keeps_the_sign_and_is_small_beside_the_largest(numbers):
    largest = max(map(abs, numbers))
    for number, text in zip(numbers, round_alike(numbers), strict=True):
        shown = float(text.replace(",", ""))
        assert np.sign(shown) == np.sign(number)
        assert abs(shown - number) <= 0.0051 * largest
