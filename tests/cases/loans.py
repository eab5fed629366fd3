"""Made-up loans for the scorecard's tests."""

import numpy as np
import polars as pl


def loans(n_rows, seed=0):
    """Risk falls with income, rises with debt, is high at both ends of age, and differs by region and by code."""
    random = np.random.default_rng(seed)
    income, debt, age = random.lognormal(8, 0.5, n_rows), random.random(n_rows), random.integers(18, 80, n_rows)
    regions = ["north", "south", "east", "west", *(f"isle {number}" for number in range(20))]
    region = random.choice(24, n_rows, p=[0.225] * 4 + [0.005] * 20)
    months, has_no_income = random.integers(0, 60, n_rows), random.random(n_rows) < 0.08
    months[random.random(n_rows) < 0.06] = -1
    risk = np.where(has_no_income, 1, 1.5 * (8 - np.log(income))) + 2 * debt + ((age - 45) / 25) ** 2
    risk += 0.8 * (region == 1) - 0.6 * (region == 2) + np.where(months < 0, -1.5, -months / 60)
    table = {
        "income": pl.Series(np.where(has_no_income, np.nan, income.round()), nan_to_null=True),
        "debt": debt.round(3),
        "age": age,
        "region": [regions[code] for code in region],
        "months": months,
    }
    return pl.DataFrame(table), (risk + random.logistic(size=n_rows) > 3).astype(int)
